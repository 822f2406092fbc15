package main

import (
	"fmt"
	"time"

	"github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
)

// The least seconds in which a crowd of addresses can be released.
var (
	releaseLimitOnAWS     = lastToken(crowd, awsBurst, awsPerSecond) + writeLatency.Seconds()
	releaseLimitOnTencent = lastToken(crowd, 10, 10) + (settle + writeLatency/2).Seconds()
)

// marksComeDue measures from the time at which all are due, which is between two of the operator's resyncs.
func marksComeDue(limit float64) func(*rig) {
	return func(r *rig) {
		due := time.Now().Add(20 * time.Second).Truncate(time.Second)
		for n := range crowd {
			r.SetDue(r.Cloud.Create(map[string]string{
				v1alpha1.TagCluster: r.ID, v1alpha1.TagName: fmt.Sprint("gone-", n),
				v1alpha1.TagOrigin:  string(v1alpha1.OriginAllocated),
				v1alpha1.TagReclaim: string(v1alpha1.ReclaimDelete),
			}).ID, due)
		}
		r.spawn("operator")
		r.Eventually(r.Cloud.Addresses, patience, 20*time.Millisecond).Should(gomega.BeEmpty())
		took := time.Since(due).Seconds()
		figure("until the last is released", took, 1.3*limit, "s",
			fmt.Sprintf("%.2f × the limit of %.1f s", took/limit, limit))
	}
}
