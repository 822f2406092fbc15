package orphan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/memorycluster"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/fake"
)

// rig runs a Sweeper on the real intervals and synctest's clock, with a cloud that allows 5 releases a second.
type rig struct {
	*WithT
	ctx     context.Context
	account *cloudmodel.Account
	cluster client.Client
}

func withRig(t *testing.T, body func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{WithT: NewWithT(t), ctx: t.Context()}
		r.account = cloudmodel.New(fake.Style, cloudmodel.Settings{Quota: 20000})
		cluster, err := memorycluster.New(clock.RealClock{}, fake.New(r.account, "").InstanceID,
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: report.InstallationName}})
		r.Expect(err).NotTo(HaveOccurred())
		r.cluster = cluster
		body(r)
	})
}

func (r *rig) start() {
	s := &Sweeper{
		Cluster:   kube.Cluster{Client: r.cluster, Live: r.cluster, Events: kube.NewAnnouncer(nil, kube.NewScheme())},
		ClusterID: "blue", Timing: timing.Default(),
	}
	s.Inventory = inventory.New(fake.New(r.account, "operator"), inventory.Options{
		ClusterID: s.ClusterID, Timing: s.Timing,
		Limits: map[provider.Operation]provider.Limit{provider.OpRelease: {Burst: 5, PerSecond: 5}},
	})
	go func() { _ = s.Inventory.Start(r.ctx) }()
	synctest.Wait()
	go func() { _ = s.Start(r.ctx) }()
	synctest.Wait()
}

func (r *rig) mark(count int, dueIn time.Duration) {
	for n := range count {
		tags := ourTags(fmt.Sprint("edge-", n))
		maps.Copy(tags, ownership.NewMark(time.Now(), dueIn).Tags())
		r.account.Create(tags)
	}
}

func (r *rig) configMap(name string) *corev1.ConfigMap {
	var configMap corev1.ConfigMap
	r.Expect(r.cluster.Get(r.ctx, client.ObjectKey{Name: name}, &configMap)).To(Succeed())
	return &configMap
}

func (r *rig) requestAll() {
	record := r.configMap(report.InstallationName)
	r.Expect(report.WriteRelease(record, &report.Release{All: true, Expires: time.Now().Add(time.Hour)})).To(Succeed())
	r.Expect(r.cluster.Update(r.ctx, record)).To(Succeed())
}

func (r *rig) answer() *report.ReleaseAnswer {
	request, err := report.ReadRelease(r.configMap(report.InstallationName))
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(request.Finished()).To(BeTrue())
	return request.Answer
}

func TestTheReportIsBounded(t *testing.T) {
	withRig(t, func(r *rig) {
		r.mark(9997, time.Hour)
		r.mark(3, -time.Second)
		r.start()
		time.Sleep(1500 * time.Millisecond)
		r.Expect(r.account.Addresses()).To(HaveLen(9997))
		listed, err := report.Read(r.configMap(report.Name))
		r.Expect(err).NotTo(HaveOccurred())
		r.Expect(listed.Addresses).To(HaveLen(report.MaxListed))
		r.Expect(listed.Unlisted.Marked).To(Equal(9997 - report.MaxListed))
	})
}

// noReport refuses the report's ConfigMap, as a quota on ConfigMaps does.
type noReport struct{ client.Client }

func (noReport) Create(context.Context, client.Object, ...client.CreateOption) error {
	return errors.New("exceeded quota")
}

func TestAReleaseDoesNotDependOnTheReport(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cluster = noReport{r.cluster}
		r.mark(1, -time.Second)
		r.mark(1, time.Hour)
		r.start()
		r.Expect(r.account.Addresses()).To(HaveLen(1))
		r.requestAll()
		time.Sleep(timing.Default().Resync)
		r.Expect(r.account.Addresses()).To(BeEmpty())
	})
}

func TestMarksThatComeDueAtOnceGoAtTheCloudsRate(t *testing.T) {
	withRig(t, func(r *rig) {
		r.account.Tune(func(s *cloudmodel.Settings) {
			s.ReadLatency, s.WriteLatency = 100*time.Millisecond, 300*time.Millisecond
		})
		const dueIn, limit = 50 * time.Second, 19 * time.Second
		r.mark(100, dueIn)
		r.start()
		time.Sleep(dueIn - time.Millisecond)
		r.Expect(r.account.Addresses()).To(HaveLen(100))
		time.Sleep(limit * 11 / 10)
		r.Expect(r.account.Addresses()).To(BeEmpty())
		time.Sleep(time.Minute) // The last reads must end inside the bubble.
	})
}

func TestARequestForAllLeavesLaterMarksAndThoseThatDoNotFit(t *testing.T) {
	withRig(t, func(r *rig) {
		r.mark(report.MaxReleaseItems+2, time.Hour)
		r.requestAll()
		r.start()
		r.mark(1, time.Hour)
		time.Sleep(2 * time.Minute)
		r.Expect(r.answer().Left).To(Equal(2))
		r.Expect(r.answer().Items).To(HaveEach(HaveField("Released", true)))
		r.Expect(r.account.Addresses()).To(HaveLen(3))
	})
}

func TestANewRequestTriesAgainWhatTheCloudRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		mendedAt := time.Now().Add(2 * time.Second)
		r.account.Intercept(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
			if call.Write() && time.Now().Before(mendedAt) {
				fault.Err = cloudmodel.ErrDenied
			}
			return fault
		})
		r.mark(1, time.Hour)
		r.requestAll()
		r.start()
		time.Sleep(time.Minute)
		r.Expect(r.answer().Items).To(ConsistOf(HaveField("Refusal", ContainSubstring("externalip-operator check"))))
		r.Expect(r.account.Addresses()).To(HaveLen(1), "a refused request is over")

		r.requestAll()
		time.Sleep(timing.Default().Resync)
		r.Expect(r.answer().Items).To(ConsistOf(HaveField("Released", true)))
	})
}
