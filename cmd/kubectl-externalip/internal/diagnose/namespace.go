package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/podaddress"
	"externalip.dev/operator/pkg/problems"
)

// Namespace is the claims of one namespace, which is all that a team with rights only there can read.
type Namespace struct {
	name   string
	claims []v1alpha1.ExternalIPClaim
	// pools has the names of all pools. It is nil for a user who may not list them.
	pools sets.Set[string]
	// operatorDown is zero while a replica leads, and for a user who may not read the Lease.
	operatorDown problems.Problem
}

// ReadNamespace needs only to list claims there.
func ReadNamespace(ctx context.Context, reader client.Reader, name string) (*Namespace, error) {
	var list v1alpha1.ExternalIPClaimList
	err := reader.List(ctx, &list, client.InNamespace(name))
	down, leaseErr := readOperatorDown(ctx, reader)
	n := &Namespace{name: name, claims: list.Items, operatorDown: down}
	if pools := (&v1alpha1.ExternalIPPoolList{}); reader.List(ctx, pools) == nil {
		n.pools = sets.New[string]()
		for _, pool := range pools.Items {
			n.pools.Insert(pool.Name)
		}
	}
	return n, cmp.Or(err, leaseErr)
}

// NamespaceStatus is the picture of one namespace.
type NamespaceStatus struct {
	Problems  Troubles `json:"problems"`
	Namespace string   `json:"namespace"`
	Claims    []Claim  `json:"claims"`
}

// Claim is one line about a claim.
type Claim struct {
	Name   string          `json:"name"`
	Pool   string          `json:"pool"`
	IP     string          `json:"ip"`
	Pod    string          `json:"pod"`
	Node   string          `json:"node"`
	Reason v1alpha1.Reason `json:"reason"`
	Advice string          `json:"advice"`
}

// Status sums the namespace up.
func (n *Namespace) Status() *NamespaceStatus {
	status := &NamespaceStatus{Namespace: n.name, Claims: []Claim{}, Problems: Troubles{}}
	status.Problems.add("", "", n.operatorDown)
	status.Problems.addClaims(n.claims)
	for i := range n.claims {
		claim := &n.claims[i]
		var why Explanation
		explainClaim(&why, claim)
		status.Claims = append(status.Claims, Claim{
			Name: claim.Name, Pool: claim.Spec.PoolName, IP: claim.Status.PublicIPAddress, Pod: claim.Status.PodName,
			Node: claim.Status.NodeName, Reason: headline(claim.Status.Conditions), Advice: why.Advice,
		})
	}
	return status
}

// Print writes what is wrong, and then a line for each claim.
func (s *NamespaceStatus) Print(to io.Writer) error {
	if err := s.Problems.print(to); err != nil {
		return err
	}
	const padding = 3
	table := tabwriter.NewWriter(to, 0, 0, padding, ' ', 0)
	section(table, "CLAIM\tPOOL\tIP\tPOD\tNODE\tREASON", s.Claims, func(c Claim) []string {
		return []string{c.Name, c.Pool, c.IP, c.Pod, c.Node, string(c.Reason)}
	})
	fmt.Fprintf(table, "Claims in namespace %s: %d\n", s.Namespace, len(s.Claims))
	return table.Flush()
}

func (n *Namespace) claim(test func(*v1alpha1.ExternalIPClaim) bool) *v1alpha1.ExternalIPClaim {
	at := slices.IndexFunc(n.claims, func(claim v1alpha1.ExternalIPClaim) bool { return test(&claim) })
	if at < 0 {
		return nil
	}
	return &n.claims[at]
}

// Find returns the claim that has a name or an IP.
func (n *Namespace) Find(name string) (*v1alpha1.ExternalIPClaim, error) {
	claim := n.claim(
		func(c *v1alpha1.ExternalIPClaim) bool { return c.Name == name || c.Status.PublicIPAddress == name },
	)
	if claim == nil {
		return nil, fmt.Errorf("there is no claim %q in namespace %s; give its namespace with -n", name, n.name)
	}
	return claim, nil
}

// WhyClaim explains the claim that has a name or an IP.
func (n *Namespace) WhyClaim(name string) (*Explanation, error) {
	claim, err := n.Find(name)
	if err != nil {
		return nil, err
	}
	return explain(n.operatorDown, func(e *Explanation) { explainClaim(e, claim) }), nil
}

func explainClaim(e *Explanation, claim *v1alpha1.ExternalIPClaim) {
	subject, status := "claim "+claim.Namespace+"/"+claim.Name, claim.Status
	if status.ObservedGeneration != claim.Generation {
		reason := notHandled(claim, len(status.Conditions) > 0)
		e.addProblem(subject, problems.Because(reason, "has not been seen by the operator since it last changed").
			WithRemedy("if that lasts, ask an administrator to check the operator"))
		return
	}
	e.addOK(subject, "asks pool "+claim.Spec.PoolName)
	if status.PublicIPAddress != "" {
		e.addOK("address", status.PublicIPAddress+", through ExternalIP "+status.ExternalIPName)
	}
	ready := storedProblem(status.Conditions, v1alpha1.ConditionReady, status.Remedy)
	switch {
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady):
		e.addOK("placement", ready.Message)
	case status.PublicIPAddress != "":
		e.addProblem("placement", ready)
	default:
		e.addProblem("address", ready)
	}
	explainFailoverReady(e, status.Conditions)
}

// ClaimOf returns the claim that a pod means, as far as claims alone can tell, or nil.
func (n *Namespace) ClaimOf(pod *corev1.Pod) *v1alpha1.ExternalIPClaim {
	if name := podaddress.ClaimNameOf(pod); name != "" {
		return n.claim(func(claim *v1alpha1.ExternalIPClaim) bool { return claim.Name == name })
	}
	return n.claim(func(claim *v1alpha1.ExternalIPClaim) bool { return string(claim.Spec.PodName) == pod.Name })
}

// WhyPod explains a pod from its claim, or else from what the operator has told it.
func (n *Namespace) WhyPod(pod *corev1.Pod) *Explanation {
	return explain(n.operatorDown, func(e *Explanation) { n.explainPod(e, pod) })
}

func (n *Namespace) explainPod(e *Explanation, pod *corev1.Pod) {
	subject, claim := "pod "+pod.Namespace+"/"+pod.Name, n.ClaimOf(pod)
	_, annotated := pod.Annotations[v1alpha1.AnnotationClaimFrom]
	pool, hasOwnClaim := podaddress.ClaimsFrom(pod)
	told := pod.Annotations[v1alpha1.AnnotationAddress]
	events := "kubectl -n " + pod.Namespace + " events --for pod/" + pod.Name
	switch refusal := (podaddress.Use{Claim: claim}).Refusal(pod); {
	case refusal.Reason != "":
		e.addProblem(subject, refusal)
	case claim != nil:
		e.addOK(subject, "uses claim "+claim.Name)
		explainClaim(e, claim)
		explainDistance(e, pod, claim)
	case annotated && !hasOwnClaim:
		e.addProblem(subject, problems.Because("", "has the annotation "+v1alpha1.AnnotationClaimFrom+
			", which only counts beside an empty label "+v1alpha1.LabelUse).
			WithRemedy(`give it the label `+v1alpha1.LabelUse+`: ""`))
	case hasOwnClaim && n.pools != nil && !n.pools.Has(pool):
		e.addProblem(subject, problems.NoSuchPool(pool).
			WithRemedy("correct its annotation "+v1alpha1.AnnotationClaimFrom+", or create the pool"))
	case hasOwnClaim:
		e.addProblem(subject, problems.Because("", fmt.Sprintf("asks pool %q for a claim, and has none", pool)).
			WithRemedy("read the operator's answer with "+events))
	case told != "":
		e.addOK(subject, "uses no claim, and has been told the address "+told)
	default:
		e.addProblem(subject, problems.Because("", "uses no claim, and has been told no address").
			WithRemedy("make a claim and set the pod's label "+v1alpha1.LabelUse+" to its name, or see "+events))
	}
}

// explainDistance says why a claim's address is not on the node of a pod that uses it.
func explainDistance(e *Explanation, pod *corev1.Pod, claim *v1alpha1.ExternalIPClaim) {
	status := claim.Status
	switch {
	case pod.Spec.NodeName == "":
		e.addProblem("scheduling", podaddress.Unscheduled(pod))
	case e.Advice == "" && status.NodeName != pod.Spec.NodeName:
		cause := status.PublicIPAddress + " is not on the pod's node, " + pod.Spec.NodeName
		e.addProblem("placement", problems.Because(v1alpha1.ReasonNotAssociated, cause).WithRemedy(
			"nothing, if this pod is a standby; the address leaves pod "+status.PodName+
				" when that is deleted or not Ready"))
	}
}

// UsesClaims reports whether claims explain a pod better than the snapshot does.
func (s *Snapshot) UsesClaims(pod *corev1.Pod, n *Namespace) bool {
	if _, annotated := pod.Annotations[v1alpha1.AnnotationClaimFrom]; annotated && s.namedBy(pod) == nil {
		return true
	}
	return podaddress.UseOf(pod, podaddress.Candidates{Labelled: s.namedBy(pod), Claim: n.ClaimOf(pod)}).Claim != nil
}
