// Package move asks the operator to move an address, and waits for its answer.
package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
)

const (
	pollInterval    = 200 * time.Millisecond
	withdrawTimeout = 10 * time.Second
)

// conflicts outlasts an operator that writes the object's status meanwhile.
var conflicts = wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Jitter: 1}

var withdraw = client.RawPatch(types.MergePatchType,
	[]byte(`{"metadata":{"annotations":{"`+v1alpha1.AnnotationMoveTo+`":null}}}`))

// Outcome is a move that has ended as it was asked to.
type Outcome struct {
	Name string `json:"name"`
	IP   string `json:"ip"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Print writes one line.
func (o *Outcome) Print(to io.Writer) (err error) {
	switch o.From {
	case o.To:
		_, err = fmt.Fprintf(to, "%s of ExternalIP %s is already on node %s\n", o.IP, o.Name, o.To)
	case "":
		_, err = fmt.Fprintf(to, "%s of ExternalIP %s is now on node %s\n", o.IP, o.Name, o.To)
	default:
		_, err = fmt.Fprintf(to, "%s of ExternalIP %s moved from node %s to node %s\n", o.IP, o.Name, o.From, o.To)
	}
	return err
}

// Run moves an ExternalIP to a node, or to any if that is empty. If ctx ends first it withdraws the request, so that
// the address does not move when nobody expects it any more. A request that ctx cuts short may have been made.
func Run(ctx context.Context, cluster client.Client, name, node string) (*Outcome, error) {
	var before *v1alpha1.ExternalIP
	err := retry.RetryOnConflict(conflicts, func() (err error) {
		before, err = request(ctx, cluster, name, node)
		return err
	})
	if err != nil && (before == nil || ctx.Err() == nil) {
		return nil, err
	}
	after := before.DeepCopy()
	if err := awaitAnswer(ctx, cluster, after); err != nil {
		return nil, giveUp(ctx, cluster, after, after.Status.Conditions, "extip/"+name, err)
	}
	return outcomeOf(before, after, node)
}

// RunForClaim is Run with the rights of the claim's namespace. The claim's pool passes the request on.
func RunForClaim(
	ctx context.Context, cluster client.Client, before *v1alpha1.ExternalIPClaim, node string,
) (*Outcome, error) {
	if before.Status.PublicIPAddress == "" {
		return nil, fmt.Errorf("claim %s has no address; see kubectl externalip why claim/%[1]s", before.Name)
	}
	if metav1.HasAnnotation(before.ObjectMeta, v1alpha1.AnnotationMoveTo) {
		return nil, fmt.Errorf("a move of claim %s is under way; wait for it, or remove its annotation %s",
			before.Name, v1alpha1.AnnotationMoveTo)
	}
	after := before.DeepCopy()
	metav1.SetMetaDataAnnotation(&after.ObjectMeta, v1alpha1.AnnotationMoveTo, node)
	if err := cluster.Patch(ctx, after, client.MergeFrom(before)); err != nil && ctx.Err() == nil {
		return nil, err
	}
	if err := awaitAnswer(ctx, cluster, after); err != nil {
		return nil, giveUp(ctx, cluster, after, after.Status.Conditions, "claim/"+after.Name, err)
	}
	outcome := &Outcome{
		Name: after.Status.ExternalIPName, IP: after.Status.PublicIPAddress,
		From: before.Status.NodeName, To: after.Status.NodeName,
	}
	return outcome.check(node, after.Status.Conditions, "claim "+after.Name, "claim/"+after.Name)
}

// awaitAnswer reads an object again until its request has gone.
func awaitAnswer[T any, P kube.Object[T]](ctx context.Context, cluster client.Reader, object P) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		current, err := kube.FindIn[T, P](ctx, cluster, client.ObjectKeyFromObject(object))
		switch {
		case kube.Unavailable(err):
			return false, nil
		case err != nil:
			return false, err
		case current == nil:
			return false, fmt.Errorf("there is no ExternalIP or claim %q any more", object.GetName())
		}
		*object = *current
		_, requested := object.GetAnnotations()[v1alpha1.AnnotationMoveTo]
		return !requested, nil
	})
}

func get(ctx context.Context, cluster client.Reader, name string) (*v1alpha1.ExternalIP, error) {
	var ip v1alpha1.ExternalIP
	err := cluster.Get(ctx, client.ObjectKey{Name: name}, &ip)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no ExternalIP %q; kubectl get extip lists them", name)
	}
	return &ip, err
}

// request sets the annotation, and returns the object as it was then.
func request(ctx context.Context, cluster client.Client, name, node string) (*v1alpha1.ExternalIP, error) {
	ip, err := get(ctx, cluster, name)
	if err != nil {
		return nil, err
	}
	if err := checkMovable(ip); err != nil {
		return nil, err
	}
	changed := ip.DeepCopy()
	metav1.SetMetaDataAnnotation(&changed.ObjectMeta, v1alpha1.AnnotationMoveTo, node)
	return ip, kube.Patch(ctx, cluster, ip, changed)
}

// checkMovable finds what needs no operator to tell. Whether a node is eligible is for the operator to say.
func checkMovable(ip *v1alpha1.ExternalIP) error {
	_, requested := ip.RequestedMove()
	switch problem := placement.WhyNotMovable(ip); {
	case problem.Reason != "":
		return errors.New(problem.Message)
	case ip.Deleting():
		return fmt.Errorf("ExternalIP %s is being deleted", ip.Name)
	case ip.Spec.Paused || meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionPaused):
		return fmt.Errorf("ExternalIP %s is paused; unset spec.paused first", ip.Name)
	case requested:
		return fmt.Errorf("a move of ExternalIP %s is under way; wait for it, or withdraw it with "+
			"kubectl annotate extip %[1]s %s-", ip.Name, v1alpha1.AnnotationMoveTo)
	}
	return nil
}

func outcomeOf(before, after *v1alpha1.ExternalIP, node string) (*Outcome, error) {
	outcome := &Outcome{
		Name: after.Name, IP: after.Status.PublicIPAddress, From: before.Status.NodeName, To: after.Status.NodeName,
	}
	return outcome.check(node, after.Status.Conditions, "ExternalIP "+after.Name, after.Name)
}

// check returns the outcome if it is what was asked for. subject and target name the object in prose and in a command.
func (o *Outcome) check(node string, conditions []metav1.Condition, subject, target string) (*Outcome, error) {
	if o.To != "" && (o.To == node || node == "" && o.To != o.From) {
		return o, nil
	}
	if refusal := problems.Of(conditions, v1alpha1.ConditionMoveRefused); refusal.Reason != "" {
		return nil, fmt.Errorf("%s was not moved: %s", subject, refusal.Message)
	}
	return nil, fmt.Errorf("somebody else withdrew or changed the request; see kubectl externalip history %s", target)
}

// giveUp withdraws the request, and says where things stand.
func giveUp(
	ctx context.Context, cluster client.Client, last client.Object, conditions []metav1.Condition, target string,
	cause error,
) error {
	state := problems.Of(conditions, v1alpha1.ConditionReady).Message
	if ctx.Err() != nil {
		cause = context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	switch err := cluster.Patch(ctx, last, withdraw); {
	case apierrors.IsNotFound(err):
		return cause
	case err != nil:
		return fmt.Errorf("%w, and the request still stands, because its annotation %s cannot be removed: %w",
			cause, v1alpha1.AnnotationMoveTo, err)
	}
	return fmt.Errorf("%w, so the request is withdrawn, though a move that has begun still ends (%s); "+
		"see kubectl externalip why %s", cause, cmp.Or(state, "it has no status"), target)
}
