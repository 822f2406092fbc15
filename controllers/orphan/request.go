package orphan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/provider"
)

// This file has the operator's side of `kubectl externalip release`.

// answerRequest brings the answer up to date, and returns the releases that it calls for. The addresses that a request
// means are saved before any is released, so that after a restart it cannot come to mean others.
func (s *Sweeper) answerRequest(ctx context.Context, seen survey) ([]release, error) {
	key := client.ObjectKey{Namespace: s.Namespace, Name: s.Scope.Name(report.InstallationName)}
	record, err := kube.FindIn[corev1.ConfigMap](ctx, s.Live, key)
	if record == nil {
		return nil, err
	}
	request, err := report.ReadRelease(record)
	if request == nil || request.Finished() {
		return nil, err
	}
	if request.Answer == nil {
		request.Answer = seen.resolve(request)
		for _, item := range request.Answer.Items {
			delete(s.delays, item.ID) // The user may have mended what made the last try fail.
		}
	}
	seen.delays = s.delays
	var releases []release
	request.Answer.Items, releases = seen.advance(request.Answer.Items)

	saved := record.Annotations[v1alpha1.AnnotationRelease]
	err = report.WriteRelease(record, request)
	if err == nil && record.Annotations[v1alpha1.AnnotationRelease] != saved {
		err = s.Client.Update(ctx, record)
	}
	if err != nil {
		return nil, fmt.Errorf("answering a request for a release: %w", err)
	}
	return releases, nil
}

// resolve finds the marks that a request means.
func (s survey) resolve(request *report.Release) *report.ReleaseAnswer {
	if s.now.After(request.Expires) {
		return &report.ReleaseAnswer{Expired: true}
	}
	var items []report.ReleaseItem
	if request.All {
		items = s.allMarked()
	}
	byIP := map[string]*provider.Address{}
	for _, address := range s.addresses {
		byIP[address.IP] = address
	}
	for _, ip := range request.IPs {
		items = append(items, s.itemFor(ip, byIP[ip]))
	}
	listed := min(len(items), report.MaxReleaseItems)
	return &report.ReleaseAnswer{Items: items[:listed], Left: len(items) - listed}
}

// allMarked puts those last that will be refused, so that they keep no other out of an answer.
func (s survey) allMarked() []report.ReleaseItem {
	var free, refused []report.ReleaseItem
	for _, address := range s.ours() {
		readable := !ownership.MarkOf(address.Tags).Due.IsZero()
		if !readable || !ownership.AwaitsRelease(address.Tags) || s.wanted.KeeperOf(*address).InUse {
			continue
		}
		if item := s.itemFor(address.IP, address); s.obstacle(*address) == "" {
			free = append(free, item)
		} else {
			refused = append(refused, item)
		}
	}
	return append(free, refused...)
}

// itemFor refuses an address that is not marked. address is nil if the account has none with that IP.
func (s survey) itemFor(ip string, address *provider.Address) report.ReleaseItem {
	item := report.ReleaseItem{IP: ip}
	switch {
	case address == nil:
		item.Refusal = "the operator's account has no such address"
	case address.Tags[v1alpha1.TagCluster] != s.clusterID:
		item.Refusal = "it is not an address of this cluster"
	case ownership.AwaitsRelease(address.Tags):
		item.ID, item.Due = address.ID, ownership.MarkOf(address.Tags).Due
	case s.wanted.KeeperOf(*address).Why != "":
		item.Refusal = "it is not marked for release, and " + s.wanted.KeeperOf(*address).Why
	default:
		item.Refusal = "it is not marked for release; if nobody needs it, release it in the cloud's console"
	}
	return item
}

// advance notes what has become of the items that were pending, and returns the releases to try for the rest.
func (s survey) advance(before []report.ReleaseItem) (items []report.ReleaseItem, releases []release) {
	items = slices.Clone(before)
	for i := range items {
		item, address := &items[i], s.addresses[items[i].ID]
		switch {
		case !item.Pending():
		case address == nil:
			item.Released = true
		case !ownership.AwaitsRelease(address.Tags) || !ownership.MarkOf(address.Tags).Due.Equal(item.Due):
			item.Refusal = "it has been taken back since the request"
		case s.obstacle(*address) != "":
			item.Refusal = fmt.Sprintf("%.*s", report.MaxRefusal, s.obstacle(*address))
		case s.mayTry(*address) && !s.wanted.KeeperOf(*address).Leaving:
			releases = append(releases, release{*address, "kubectl externalip release asked for that"})
		}
	}
	return items, releases
}

// obstacle says what keeps a marked address from being released until somebody helps, or returns "".
func (s survey) obstacle(address provider.Address) string {
	keeper, delay := s.wanted.KeeperOf(address), s.delays[address.ID]
	switch {
	case address.Tags[v1alpha1.TagCluster] != s.clusterID:
		return "another cluster has taken it over"
	case keeper.Leaving:
		return ""
	case keeper.Why != "" || address.Bound():
		return cmp.Or(keeper.Why, "somebody has bound it; unbind it in the cloud's console")
	case len(s.boundByOtherCluster) > 0:
		return lifecycle.ClusterIDShared(s.clusterID, s.boundByOtherCluster).Message
	case errors.Is(delay.Err, errPublished):
		return delay.Err.Error() + "; that ends once the node or claim that had it no longer asks the pool"
	case delay.Lasting():
		return lifecycle.Explain(delay.Err).Message
	}
	return ""
}
