package main

import (
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func printKinds(paths []string) {
	fmt.Print("All kinds are in `externalip.dev/v1alpha1`. ",
		"A claim is in a namespace, and the others are cluster-scoped. ",
		"Labels, annotations and cloud tags are in [keys](keys.md).\n")
	for _, path := range slices.Backward(paths) {
		var crd apiextensions.CustomResourceDefinition
		if err := yaml.Unmarshal(read(path), &crd); err != nil {
			log.Fatal(err)
		}
		schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Printf("\n## %s (`%s`)\n\n%s\n\n| Field | Type | Meaning |\n|---|---|---|\n",
			crd.Spec.Names.Kind, crd.Spec.Names.ShortNames[0], schema.Description)
		printField("spec", schema.Properties["spec"])
		printField("status", schema.Properties["status"])
	}
}

func printField(path string, schema apiextensions.JSONSchemaProps) {
	meaning := strings.Join(strings.Fields(schema.Description), " ")
	for _, rule := range schema.XValidations {
		if !strings.Contains(rule.Message, "immutable") {
			meaning += " Rule: " + rule.Message + "."
		}
	}
	meaning = strings.NewReplacer("<", `\<`, "|", `\|`).Replace(meaning)
	fmt.Printf("| `%s` | %s | %s |\n", path, typeOf(schema), meaning)
	if !isSelector(schema) {
		for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
			printField(path+"."+name, schema.Properties[name])
		}
	}
}

func isSelector(schema apiextensions.JSONSchemaProps) bool {
	_, has := schema.Properties["matchLabels"]
	return has
}

func typeOf(schema apiextensions.JSONSchemaProps) string {
	var values []string
	for _, value := range schema.Enum {
		values = append(values, strings.Trim(string(value.Raw), `"`))
	}
	switch {
	case len(values) > 0:
		return strings.Join(values, ", ")
	case isSelector(schema):
		return "label selector"
	case schema.Items != nil:
		return "list of " + typeOf(*schema.Items.Schema) + "s"
	case schema.AdditionalProperties != nil:
		return "map of strings"
	case schema.Minimum != nil && schema.Maximum != nil:
		return fmt.Sprintf("%.0f to %.0f", *schema.Minimum, *schema.Maximum)
	}
	return schema.Type
}
