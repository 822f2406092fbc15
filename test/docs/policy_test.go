package docs

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
)

func TestThePoliciesForAWSAssumeNoPartition(t *testing.T) {
	g := NewWithT(t)
	policies := captures("(?s)```json\n(.*?)```", read(g, "docs", "aws.md"))
	var partitions []string
	for _, policy := range policies {
		g.Expect(json.Valid([]byte(policy))).To(BeTrue(), policy)
		partitions = append(partitions, captures(`"arn:([^:]*):`, policy)...)
	}
	g.Expect(partitions).To(HaveEach("PARTITION"))
}
