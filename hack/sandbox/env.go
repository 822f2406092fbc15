package main

import (
	"os"
	"path/filepath"
	"strings"

	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

// cloudVariables start the names of the variables from which the clouds' SDKs take credentials.
var cloudVariables = []string{"AWS_", "TENCENTCLOUD_", "GOOGLE_", "GCE_"}

func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// writeEnvFile writes the file that points a shell at the sandbox. It also puts an externalip-operator on the PATH
// that knows the simulated cloud, so that check and plan need no flags, and cannot reach a real account.
func writeEnvFile(w *world.World, path string) (remove func()) {
	var wrapper []string
	for _, variable := range os.Environ() {
		for _, prefix := range cloudVariables {
			if strings.HasPrefix(variable, prefix) {
				wrapper = append(wrapper, quoted(variable))
			}
		}
	}
	wrapper = append(wrapper, quoted(cluster.Root("bin", "externalip-operator")), `"$@"`)
	for _, flag := range w.OperatorArgs("user") {
		name, _, _ := strings.Cut(flag, "=")
		switch name {
		case "--provider", "--region", "--cloud-endpoint", "--cluster-id", "--gcp-project":
			wrapper = append(wrapper, quoted(flag))
		}
	}
	script := "#!/bin/sh\nexec env " + strings.Join(wrapper, " ") + "\n"
	const executable, private = 0o700, 0o600
	w.Must(os.WriteFile(filepath.Join(w.Dir, "externalip-operator"), []byte(script), executable))

	dirs := strings.Join([]string{w.Dir, cluster.Root("bin"), filepath.Dir(cluster.Tool("kubectl"))}, ":")
	text := "export KUBECONFIG=" + quoted(w.Kubeconfig) + "\nexport PATH=" + quoted(dirs) + `:"$PATH"` + "\n"
	w.Must(os.WriteFile(path, []byte(text), private))
	return func() { _ = os.Remove(path) } // It is of no use any more, and harmless.
}
