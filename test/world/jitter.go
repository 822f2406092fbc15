package world

import (
	"math/rand/v2"
	"os"
	"time"
)

const (
	// maxJitter stays well below Quick.Fresh, so that the operator can still do its work.
	maxJitter = 200 * time.Millisecond
	// Were every step delayed, their order would be the usual one again.
	jitterOneIn = 4
)

var jitters = os.Getenv("JITTER") != ""

// jitter sometimes delays its caller, if JITTER is set. That shows which tests rely on an order that nothing promises.
func jitter() {
	if jitters && rand.N(jitterOneIn) == 0 {
		time.Sleep(rand.N(maxJitter))
	}
}
