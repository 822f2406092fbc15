package report

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

const groupsKey = "groups.json"

// Group is a security group whose tags name this cluster, and a firewall that does not exist.
type Group struct {
	ID       string `json:"id"`
	Firewall string `json:"firewall"`
}

// ReadGroups returns the groups that a ConfigMap lists.
func ReadGroups(from *corev1.ConfigMap) (groups []Group, err error) {
	if text := from.Data[groupsKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &groups); err != nil {
			return nil, fmt.Errorf("reading ConfigMap %s/%s: %w", from.Namespace, from.Name, err)
		}
	}
	return groups, nil
}

// WriteGroups lists groups in a ConfigMap, beside its addresses.
func WriteGroups(to *corev1.ConfigMap, groups []Group) error { return write(to, groupsKey, groups) }
