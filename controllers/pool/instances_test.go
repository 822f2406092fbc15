package pool

import (
	"testing"
	"time"

	"externalip.dev/operator/internal/timing"
)

func TestAnUnfitInstanceIsReadAgainWithBackoff(t *testing.T) {
	created, intervals := time.Unix(1e9, 0), timing.Default()
	for age, want := range map[time.Duration]time.Duration{
		-time.Second:    intervals.Retry,
		4 * time.Second: 4 * time.Second,
		time.Hour:       intervals.Resync,
	} {
		readAt := created.Add(age)
		if got := nextRead(created, readAt, intervals).Sub(readAt); got != want {
			t.Errorf("at the age of %s the delay is %s, want %s", age, got, want)
		}
	}
}
