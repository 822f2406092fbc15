// Package report is the format in which the operator lists, for the kubectl plugin, the addresses that have
// no object. It lives in a ConfigMap with the label externalip.dev/report.
package report

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// Name starts the name of the ConfigMap.
const Name = "externalip-report"

// key keeps its released value.
const key = "unclaimed.json"

// Entry is an address whose tags name this cluster and that has no object.
type Entry struct {
	ID string `json:"id"`
	IP string `json:"ip"`
	// Name is the ExternalIP that its tags name.
	Name string `json:"name"`
	// Retained means that it is kept on purpose, and so is no orphan.
	Retained bool `json:"retained,omitempty"`
	Bound    bool `json:"bound,omitempty"`
	// ReleaseAt is when a marked address is due for release, in RFC 3339. Such an address is no orphan.
	ReleaseAt string `json:"releaseAt,omitempty"`
	// UnreadableMark means that the address is marked with something that is no time, and so is never released.
	UnreadableMark bool `json:"unreadableMark,omitempty"`
}

// Orphan reports whether the address is neither kept on purpose nor waiting for its release.
func (a Entry) Orphan() bool { return !a.Retained && a.ReleaseAt == "" }

// Read returns the addresses that a ConfigMap lists.
func Read(from *corev1.ConfigMap) (addresses []Entry, err error) {
	if text := from.Data[key]; text != "" {
		if err := json.Unmarshal([]byte(text), &addresses); err != nil {
			return nil, fmt.Errorf("reading ConfigMap %s/%s: %w", from.Namespace, from.Name, err)
		}
	}
	return addresses, nil
}

// Write lists addresses in a ConfigMap.
func Write(to *corev1.ConfigMap, addresses []Entry) error { return write(to, key, addresses) }

func write(to *corev1.ConfigMap, key string, list any) error {
	text, err := json.Marshal(list)
	if to.Data == nil {
		to.Data = map[string]string{}
	}
	to.Data[key] = string(text)
	return err
}
