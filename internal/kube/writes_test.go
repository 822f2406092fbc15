package kube

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// showing is a cache or an API server that has every object at one resource version, or none if that is empty.
type showing struct {
	client.Client
	version string
}

func (s showing) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if s.version == "" {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	into.SetResourceVersion(s.version)
	return nil
}

func TestWhenTheCacheShowsAWrite(t *testing.T) {
	type writes = Writes[corev1.Node, *corev1.Node]
	now := time.Now()
	at := func(version string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: version}}
	}
	var (
		saved    = func(w *writes) { w.Saved(at("10")) }
		failed   = func(w *writes) { w.Sent(at("9"), time.Time{}) }
		underWay = func(w *writes) { w.Sent(at("9"), now.Add(time.Second)) }
		creation = func(w *writes) { w.Sent(at(""), time.Time{}) }
	)
	for name, c := range map[string]struct {
		write        func(*writes)
		cached, live string
		shown        bool
	}{
		"no write":                   {func(*writes) {}, "9", "10", true},
		"behind":                     {saved, "9", "10", false},
		"caught up with ours":        {saved, "10", "11", true},
		"created, and on its way":    {saved, "", "10", false},
		"created, and gone again":    {saved, "", "", true},
		"failed, and landed":         {failed, "9", "10", false},
		"failed, and did not land":   {failed, "9", "9", true},
		"deleted, and still cached":  {failed, "9", "", false},
		"under way":                  {underWay, "9", "9", false},
		"overtaken":                  {underWay, "10", "11", true},
		"its object has gone":        {underWay, "", "", true},
		"a creation that landed":     {creation, "", "10", false},
		"a creation that was denied": {creation, "", "", true},
	} {
		var w writes
		c.write(&w)
		g, cluster := NewWithT(t), Cluster{Client: showing{version: c.cached}, Live: showing{version: c.live}}
		g.Expect(w.SettleAll(t.Context(), cluster, now)).To(Equal(c.shown), name)
		g.Expect(len(w.byName) == 0).To(Equal(c.shown), name)
	}
}
