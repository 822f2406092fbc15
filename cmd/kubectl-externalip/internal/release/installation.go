package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/report"
)

const (
	pollInterval    = 200 * time.Millisecond
	withdrawTimeout = 10 * time.Second
	// clockSkew is how far the user's clock may be behind the operator's.
	clockSkew = 2 * time.Minute
)

// installation is an operator, reached through the ConfigMap in which it records itself.
type installation struct {
	cluster client.Client
	key     client.ObjectKey
	timeout time.Duration
}

func findInstallation(ctx context.Context, cluster client.Client, options Options) (installation, error) {
	var records corev1.ConfigMapList
	err := cluster.List(ctx, &records, client.InNamespace(options.Namespace), client.HasLabels{v1alpha1.LabelReport})
	if apierrors.IsForbidden(err) && options.Namespace == "" {
		return installation{}, fmt.Errorf("%w; give the operator's namespace with -n", err)
	} else if err != nil {
		return installation{}, err
	}
	var (
		found   installation
		choices []string
	)
	for i := range records.Items {
		record := &records.Items[i]
		id := report.ReadInstallation(record).ClusterID
		if id != "" && (options.ClusterID == "" || options.ClusterID == id) {
			found = installation{cluster: cluster, key: client.ObjectKeyFromObject(record), timeout: options.Timeout}
			choices = append(choices, "-n "+record.Namespace+" --cluster-id "+id)
		}
	}
	switch len(choices) {
	case 0:
		return found, errors.New("found no operator that has reached its cloud; " +
			"check the context, -n and --cluster-id, and then the operator's log")
	case 1:
		return found, nil
	}
	return found, errors.New("there are several installations; add one of: " + strings.Join(choices, ", "))
}

// ask makes one request, and returns the last answer to it. However that ends, it withdraws the request, so that
// nothing is released when nobody expects it any more.
func (in installation) ask(ctx context.Context, request report.Release) (report.ReleaseAnswer, error) {
	request.ID, request.Expires = string(uuid.NewUUID()), time.Now().Add(in.timeout+clockSkew)
	err := in.edit(ctx, func(record *corev1.ConfigMap, other *report.Release) error {
		if other != nil && !other.Finished() && time.Now().Before(other.Expires) {
			return fmt.Errorf("another release is under way; wait for it, or withdraw it with %s", in.withdrawal())
		}
		return report.WriteRelease(record, &request)
	})
	if err != nil {
		return report.ReleaseAnswer{}, err
	}
	answer, err := in.await(ctx, request.ID)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	withdrawErr := in.edit(ctx, func(record *corev1.ConfigMap, current *report.Release) error {
		if current != nil && current.ID == request.ID {
			delete(record.Annotations, v1alpha1.AnnotationRelease)
		}
		return nil
	})
	switch {
	case err == nil:
		return answer, nil // A finished request does no harm if it stays.
	case withdrawErr != nil:
		return answer, fmt.Errorf("%w; the request still stands (%w), so run %s", err, withdrawErr, in.withdrawal())
	}
	return answer, fmt.Errorf("%w; the request is withdrawn, though releases that have begun still end", err)
}

func (in installation) withdrawal() string {
	return fmt.Sprintf("kubectl annotate configmap -n %s %s %s-",
		in.key.Namespace, in.key.Name, v1alpha1.AnnotationRelease)
}

func (in installation) read(ctx context.Context) (*corev1.ConfigMap, *report.Release, error) {
	var record corev1.ConfigMap
	err := in.cluster.Get(ctx, in.key, &record)
	request, _ := report.ReadRelease(&record) // One that is garbled counts as none.
	return &record, request, err
}

func (in installation) edit(ctx context.Context, change func(*corev1.ConfigMap, *report.Release) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, request, err := in.read(ctx)
		if err != nil {
			return err
		}
		if err := change(record, request); err != nil {
			return err
		}
		return in.cluster.Update(ctx, record)
	})
}

func (in installation) await(ctx context.Context, id string) (answer report.ReleaseAnswer, err error) {
	progressAt := time.Now()
	err = wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		if time.Since(progressAt) > in.timeout {
			return false, fmt.Errorf("the operator has made no progress in %s, so check its pods", in.timeout)
		}
		switch _, current, err := in.read(ctx); {
		case kube.Unavailable(err):
			return false, nil
		case err != nil:
			return false, err
		case current == nil || current.ID != id:
			return false, errors.New("somebody else removed or replaced the request")
		case current.Answer == nil:
			return false, nil
		case current.Answer.Expired:
			return false, errors.New("by the operator's clock the request had expired, so check this machine's")
		default:
			if !slices.Equal(current.Answer.Items, answer.Items) {
				progressAt = time.Now()
			}
			answer = *current.Answer
			return current.Finished(), nil
		}
	})
	return answer, err
}
