package gcplabels

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
)

func FuzzTagsReadBackFromLegalLabels(f *testing.F) {
	for _, value := range []string{
		"", "blue", "A_a", "_9zz", "_0", "arn:aws/x@y.z", "a b 日本", strings.Repeat("Z", 128), strings.Repeat("a.", 126),
		strings.Repeat("a", 63), strings.Repeat("a", 62) + "Z",
	} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		g := NewWithT(t)
		tags := map[string]string{v1alpha1.TagCluster: value, v1alpha1.TagReleaseDate: value, "team": "voice"}
		labels := Labels(tags, "")
		for key, text := range labels {
			g.Expect(key + "=" + text).To(MatchRegexp(`^[a-z][-_a-z0-9]{0,62}=[-_a-z0-9]{0,63}$`))
		}
		g.Expect(Tags(labels, "")).To(Equal(tags))
	})
}

func TestTheDescriptionCountsOnlyUntilOurLabelsAreWritten(t *testing.T) {
	g := NewWithT(t)
	text := Description(map[string]string{v1alpha1.TagCluster: "blue", v1alpha1.TagReclaim: "Delete"})
	g.Expect(Tags(map[string]string{"team": "a"}, text)).To(
		Equal(map[string]string{v1alpha1.TagCluster: "blue", "team": "a"}), "the policy is not in it")
	takenOver := map[string]string{v1alpha1.TagCluster: "green"}
	g.Expect(Tags(Labels(takenOver, text), text)).To(Equal(takenOver))
	g.Expect(Tags(Labels(nil, text), text)).To(BeEmpty())
	g.Expect(Tags(nil, "somebody's words")).To(BeEmpty())
}

func TestALongDescriptionDropsOnlyUsersTags(t *testing.T) {
	tags := map[string]string{v1alpha1.TagCluster: "blue"}
	for n := range 40 {
		tags[strings.Repeat("k", 20+n)] = strings.Repeat("v", 63)
	}
	g, text := NewWithT(t), Description(tags)
	g.Expect(len(text)).To(BeNumerically("<=", 2048))
	g.Expect(Tags(nil, text)).To(HaveKeyWithValue(v1alpha1.TagCluster, "blue"))
}

func TestValidateNamesTheIllegalPart(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Validate("team_1", "")).To(Succeed())
	longest := strings.Repeat("é", 63)
	g.Expect(Validate(longest, longest)).To(Succeed())
	g.Expect(Validate(longest+"a", "")).NotTo(Succeed())
	g.Expect(Validate("team", longest+"a")).NotTo(Succeed())
	g.Expect(Validate("Team", "a")).To(MatchError(ContainSubstring(`"Team"`)))
	g.Expect(Validate("team", "a.b")).To(MatchError(ContainSubstring(`not "a.b"`)))
	g.Expect(Validate("externalip-dev_cluster", "a")).To(MatchError(ContainSubstring("record ownership")))
}
