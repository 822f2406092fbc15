package fault

import (
	"math/rand/v2"
	"time"

	"externalip.dev/operator/test/world"
)

func restoreMoves() []move {
	return []move{{"lose every custom resource, and restore a backup in any order", 1, func(h *history) {
		backup, order := h.Backup(), rand.New(rand.NewPCG(h.Uint64(), 0))
		h.Operator().Kill()
		h.Forget()
		h.Start(h.configure)
		for _, at := range order.Perm(len(backup)) {
			h.Restore(backup[at])
			time.Sleep(time.Duration(order.Int64N(int64(4 * world.Quick.Poll))))
		}
	}}}
}
