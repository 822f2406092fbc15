package installation

import (
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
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

func TestMissingFields(t *testing.T) {
	const wanted = `{properties: {spec: {properties: {a: {}, list: {items: {properties: {b: {}}}}}}}}`
	for installed, want := range map[string][]string{
		wanted: nil,
		`{properties: {spec: {properties: {a: {}, newer: {}, list: {items: {properties: {b: {}}}}}}}}`: nil,

		`{properties: {spec: {properties: {list: {items: {properties: {c: {}}}}}}}}`: {"spec.a", "spec.list.b"},
		`{properties: {spec: {properties: {a: {}}}}}`:                                {"spec.list"},
	} {
		g := NewWithT(t)
		var ours, theirs apiextensionsv1.JSONSchemaProps
		g.Expect(yaml.Unmarshal([]byte(wanted), &ours)).To(Succeed())
		g.Expect(yaml.Unmarshal([]byte(installed), &theirs)).To(Succeed())
		g.Expect(missingFields(ours, theirs, "")).To(Equal(want), installed)
	}
}

func TestTheWarningNamesGuardsFirst(t *testing.T) {
	g := NewWithT(t)
	g.Expect(crdsLack(nil, nil)).To(BeZero())
	fields := []string{"spec.a", "spec.b", "spec.deletionProtection", "spec.c", "spec.deletionProtection", "status.d"}
	g.Expect(crdsLack([]string{"ExternalIPClaim"}, fields).Cause()).To(HaveSuffix(
		"drops spec.deletionProtection, spec.a, spec.b and 2 more fields from what you apply, " +
			"and you cannot create an ExternalIPClaim"))
}
