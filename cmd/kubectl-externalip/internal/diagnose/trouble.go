package diagnose

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// printedTroubles keeps a mass failure from burying the tables.
const printedTroubles = 20

// Trouble is something that is wrong and does not pass by itself.
type Trouble struct {
	// Object is what to give to why, such as extip/sip. It is empty for the whole installation.
	Object    string          `json:"object,omitempty"`
	Namespace string          `json:"namespace,omitempty"`
	Reason    v1alpha1.Reason `json:"reason"`
	Cause     string          `json:"cause"`
	Remedy    string          `json:"remedy"`
}

// Troubles begin a status. Those about an object come from the same explanation that why prints for it.
type Troubles []Trouble

func (t *Troubles) add(object, namespace string, problem problems.Problem) {
	if !problem.Routine() {
		*t = append(*t, Trouble{object, namespace, problem.Reason, problem.Cause(), adviceFor(problem)})
	}
}

func (t *Troubles) addExplained(object, namespace string, addLinks func(*Explanation)) {
	var e Explanation
	addLinks(&e)
	t.add(object, namespace, e.worst)
}

func (t *Troubles) addClaims(claims []v1alpha1.ExternalIPClaim) {
	for i := range claims {
		claim := &claims[i]
		t.addExplained("claim/"+claim.Name, claim.Namespace, func(e *Explanation) { explainClaim(e, claim) })
	}
}

// troubles has the causes before their effects: the installation, then addresses, and then what waits for those.
func (s *Snapshot) troubles(waiting []WaitingNode) Troubles {
	t := Troubles{}
	t.add("", "", s.operatorDown)
	for _, warning := range s.warnings {
		t.add("", "", splitAtRemedy(problems.Because(reasonInstallation, warning)))
	}
	for i := range s.ips {
		t.addExplained("extip/"+s.ips[i].Name, "", func(e *Explanation) { s.explainIP(e, &s.ips[i]) })
	}
	t.addClaims(s.claims)
	for i := range s.firewalls {
		fw := &s.firewalls[i]
		t.addExplained("firewall/"+fw.Name, "", func(e *Explanation) { s.explainFirewall(e, fw) })
	}
	for i := range s.pools {
		t.addExplained("pool/"+s.pools[i].Name, "", func(e *Explanation) { s.explainPool(e, &s.pools[i]) })
	}
	for _, node := range waiting {
		t.add("node/"+node.Name, "", node.problem)
	}
	t.add("", "", s.orphansProblem())
	return t
}

// reasonInstallation stands for those of the installation's warnings, which are stored without one.
const reasonInstallation v1alpha1.Reason = "Installation"

func (s *Snapshot) orphansProblem() problems.Problem {
	count := s.unlisted.Orphans + len(s.orphanGroups)
	for _, address := range s.withoutObject {
		if address.Orphan() {
			count++
		}
	}
	if count == 0 {
		return problems.Problem{}
	}
	cause := fmt.Sprintf("addresses or groups have this cluster's tags and no object (%d, listed below)", count)
	return problems.Because(v1alpha1.ReasonOrphaned, cause).
		WithRemedy("apply the objects that they are tagged for, or remove them in the cloud's console")
}

func (t Troubles) print(to io.Writer) error {
	var text strings.Builder
	for _, trouble := range t[:min(len(t), printedTroubles)] {
		about := []string{string(trouble.Reason), trouble.Object, trouble.Cause}
		if trouble.Namespace != "" {
			about[1] += " -n " + trouble.Namespace
		}
		fmt.Fprintf(&text, "%s\n  What to do: %s\n",
			strings.Join(slices.DeleteFunc(about, func(part string) bool { return part == "" }), ": "), trouble.Remedy)
	}
	if more := len(t) - printedTroubles; more > 0 {
		fmt.Fprintf(&text, "There are %d more problems, which -o yaml lists.\n", more)
	}
	_, err := fmt.Fprintln(to, cmp.Or(text.String(), "Nothing is wrong.\n"))
	return err
}
