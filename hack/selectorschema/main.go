// Command selectorschema adds the rules of a label selector to each one in the spec of CRD files. Markers cannot,
// since the Go type belongs to Kubernetes.
package main

import (
	"fmt"
	"log"
	"os"

	"sigs.k8s.io/yaml"
)

const (
	namePattern   = `[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?`
	prefixPattern = `[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*`
	keyPattern    = `^(` + prefixPattern + `/)?` + namePattern + `$`
	valuePattern  = `^(` + namePattern + `)?$`
	// maxKeyLength is that of the longest prefix, a slash and the longest name.
	maxKeyLength = 253 + 1 + 63
	// maxRequirements keeps the estimated cost of the rules within the API server's budget.
	maxRequirements = 64
)

type object = map[string]any

func main() {
	for _, path := range os.Args[1:] {
		if err := rewrite(path); err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	}
}

func rewrite(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var crd object
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return err
	}
	versions, _ := child(crd, "spec")["versions"].([]any)
	for _, version := range versions {
		addRulesWithin(child(version, "schema", "openAPIV3Schema", "properties", "spec"))
	}
	text, err = yaml.Marshal(crd)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte("---\n"), text...), 0o600)
}

func addRulesWithin(schema object) {
	if child(schema, "properties", "matchLabels") != nil {
		addRules(schema)
		return
	}
	for name := range child(schema, "properties") {
		addRulesWithin(child(schema, "properties", name))
	}
}

func addRules(selector object) {
	labels := child(selector, "properties", "matchLabels")
	labels["maxProperties"] = maxRequirements
	child(labels, "additionalProperties")["pattern"] = valuePattern
	setRule(labels, fmt.Sprintf("self.all(k, k.matches('%s'))", keyPattern),
		"every key must be a label key, such as role or example.com/role, without spaces")

	expressions := child(selector, "properties", "matchExpressions")
	expressions["maxItems"] = maxRequirements
	expression := child(expressions, "items")
	key := child(expression, "properties", "key")
	key["pattern"], key["maxLength"] = keyPattern, maxKeyLength
	child(expression, "properties", "operator")["enum"] = []string{"In", "NotIn", "Exists", "DoesNotExist"}
	child(expression, "properties", "values", "items")["pattern"] = valuePattern
	setRule(expression, "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
		"In and NotIn need values, and Exists and DoesNotExist take none")
}

func setRule(schema object, rule, message string) {
	schema["x-kubernetes-validations"] = []object{{"rule": rule, "message": message}}
}

// child returns the object at a path, or nil.
func child(from any, path ...string) object {
	found, _ := from.(object)
	for _, key := range path {
		found, _ = found[key].(object)
	}
	return found
}
