package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/onsi/gomega"

	"externalip.dev/operator/test/cluster"
)

const planPool = "{apiVersion: externalip.dev/v1alpha1, kind: ExternalIPPool, metadata: {name: p}, spec: {%s}}\n"

// planSeconds returns the CPU time of a plan that allocates this many addresses.
func (r *rig) planSeconds(manifest string, allocations int) float64 {
	file := filepath.Join(r.Dir, "plan.yaml")
	r.Must(os.WriteFile(file, []byte("---\n"+manifest), 0o600))
	args := append([]string{"plan", "-f", file}, r.OperatorArgs("plan")...)
	process, err := r.Spawn(cluster.Root("bin", "externalip-operator"), args)
	r.Must(err)
	<-process.Exited
	r.Expect(process.Log()).To(gomega.ContainSubstring("Total: %d to allocate", allocations))
	return (process.ProcessState.UserTime() + process.ProcessState.SystemTime()).Seconds()
}

func planCost(r *rig) {
	const claims, fewSpares, manySpares = 1000, 200, 2000
	var manifest strings.Builder
	fmt.Fprintf(&manifest, planPool, "claims: {namespaceSelector: {}, nodeSelector: {matchLabels: {role: edge}}}")
	for n := range claims {
		fmt.Fprintf(&manifest, "---\n{apiVersion: externalip.dev/v1alpha1, kind: ExternalIPClaim, "+
			"metadata: {name: c%d, namespace: default}, spec: {poolName: p}}\n", n)
	}
	figure("CPU time for 1,000 claims", r.planSeconds(manifest.String(), claims), 5.7, "s", "")

	eachSpare := func(count int) float64 {
		return r.planSeconds(fmt.Sprintf(planPool, fmt.Sprint("spareAddresses: ", count)), count) / float64(count)
	}
	figure("each of 2,000 spares, against 200", eachSpare(manySpares)/eachSpare(fewSpares), 2, "x", "")
}
