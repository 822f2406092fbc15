package tencent

import "externalip.dev/operator/pkg/provider"

// EndVerifyBackoff does what the passing of verifyBackoff would.
func EndVerifyBackoff(tested provider.Provider) {
	at := &tested.(*cloud).verifyAgainAt
	at.Store(new(at.Load().Add(-verifyBackoff)))
}
