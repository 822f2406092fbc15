package installation

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func TestEarlierID(t *testing.T) {
	for name, row := range map[string]struct {
		owners         []string
		recorded, want string
	}{
		"a new installation":                     {nil, "", ""},
		"the same id":                            {[]string{"blue"}, "blue", ""},
		"another cluster took every address":     {[]string{"green"}, "blue", ""},
		"a changed id":                           {[]string{"red"}, "red", "red"},
		"a changed id with no address":           {nil, "red", ""},
		"a changed id, some addresses taken":     {[]string{"blue", "red"}, "red", "red"},
		"a changed id, every address taken":      {[]string{"blue", "green"}, "red", ""},
		"an upgrade from 0.1":                    {[]string{"blue"}, "", ""},
		"an upgrade from 0.1 during a take-over": {[]string{"amber", "blue"}, "", ""},
		"an upgrade from 0.1 with another id":    {[]string{"red"}, "", "red"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(earlierAmong(row.owners, row.recorded, "blue")).To(Equal(row.want))
		})
	}
}

func TestOnlyAnOlderCRDIsOutdated(t *testing.T) {
	const whole = `{a: {}, list: {items: {properties: {b: {}}}}}`
	parse := func(version, fields string) *crd {
		var parsed crd
		text := fmt.Sprintf(`{metadata: {annotations: {externalip.dev/version: %q}},
			spec: {versions: [{name: v1alpha1, schema: {openAPIV3Schema: {properties: %s}}}]}}`, version, fields)
		NewWithT(t).Expect(yaml.Unmarshal([]byte(text), &parsed)).To(Succeed())
		return &parsed
	}
	for name, row := range map[string]struct {
		installed *crd
		want      bool
	}{
		"none":                      {nil, true},
		"no version":                {parse("", whole), true},
		"an earlier version":        {parse("0.2.9", whole), true},
		"a release candidate":       {parse("0.3.0-rc.1", whole), true},
		"the same":                  {parse("0.3.0", whole), false},
		"the same with more":        {parse("0.3.0", `{a: {}, c: {}, list: {items: {properties: {b: {}}}}}`), false},
		"the same without a field":  {parse("0.3.0", `{a: {}}`), true},
		"the same without an item":  {parse("0.3.0", `{a: {}, list: {items: {properties: {c: {}}}}}`), true},
		"a later version":           {parse("0.10.0", whole), false},
		"a later version with less": {parse("1.0.0", `{a: {}}`), false},
	} {
		NewWithT(t).Expect(outdated(row.installed, parse("0.3.0", whole))).To(Equal(row.want), name)
	}
}
