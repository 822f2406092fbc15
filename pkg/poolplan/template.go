package poolplan

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
)

// applyTemplate brings the mutable fields of a member in step with the template.
func applyTemplate(ip *v1alpha1.ExternalIP, template v1alpha1.MemberTemplate) {
	// An empty map or block equals a missing one, and must cause no write.
	if !maps.Equal(ip.Spec.Tags, template.Spec.Tags) {
		ip.Spec.Tags = template.Spec.Tags
	}
	ip.Spec.ReleaseAfter = template.Spec.ReleaseAfter
	options := ip.Spec.WithMutable(template.Spec.CloudOptions)
	if !reflect.DeepEqual(options, ip.Spec.WithMutable(ip.Spec.CloudOptions)) {
		ip.Spec.CloudOptions = options
	}

	// The keys are recorded so that one which leaves the template can be told from one that a user added.
	previous := strings.Fields(ip.Annotations[v1alpha1.AnnotationTemplateKeys])
	current := slices.Concat(
		replaceKeys(ip.Labels, template.Metadata.Labels, "label:", previous),
		replaceKeys(ip.Annotations, template.Metadata.Annotations, "annotation:", previous))
	slices.Sort(current)
	setOrDelete(ip.Annotations, v1alpha1.AnnotationTemplateKeys, strings.Join(current, " "))
}

// replaceKeys removes the keys that were recorded with prefix, copies the template's, and returns their records.
func replaceKeys(target, template map[string]string, prefix string, previous []string) (current []string) {
	for _, record := range previous {
		if key, found := strings.CutPrefix(record, prefix); found {
			delete(target, key)
		}
	}
	for key, value := range template {
		target[key] = value
		current = append(current, prefix+key)
	}
	return current
}
