package report

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// InstallationName starts the name of the ConfigMap that has an Installation. The chart reads it too.
const InstallationName = "externalip-installation"

const (
	keyClusterID = "clusterID"
	keyWarnings  = "warnings"
)

// Installation is what the operator records about itself.
type Installation struct {
	// ClusterID is the id that the installation's addresses bear.
	ClusterID string
	// Warnings are about the whole installation, and each is one line.
	Warnings []string
}

// ReadInstallation returns zero for a ConfigMap that has none.
func ReadInstallation(from *corev1.ConfigMap) Installation {
	return Installation{
		ClusterID: from.Data[keyClusterID],
		Warnings:  strings.FieldsFunc(from.Data[keyWarnings], func(r rune) bool { return r == '\n' }),
	}
}

// Data returns the data of the ConfigMap.
func (i Installation) Data() map[string]string {
	return map[string]string{keyClusterID: i.ClusterID, keyWarnings: strings.Join(i.Warnings, "\n")}
}
