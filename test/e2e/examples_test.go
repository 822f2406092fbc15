package e2e

import (
	"os"
	"strings"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/test/cluster"
)

// otherExamples goes on from the end of the tutorial, so it renames the objects whose names are taken, and it says
// which node a pod goes to. It applies all that it can before it waits.
const otherExamples = `set -e; cd docs/examples
await() { kubectl wait --timeout=1m "$@"; }
kubectl delete node node-g
sed 's/name: sip/name: green/' take-over.yaml | kubectl apply -f -
kubectl label node sip role=edge
kubectl apply -f claim.yaml -f firewall.yaml -f media-budget.yaml -f plan-reader.yaml -f protected-pool.yaml
kubectl apply -f claim-failover.yaml -f agones.yaml -f pod-addresses.yaml
kubectl run sip -n voip --image=sip -l externalip.dev/use=sip --override-type=strategic --overrides='{"spec":
  {"nodeName":"sip","containers":[{"name":"sip","ports":[{"containerPort":5060,"hostPort":5060}]}]}}'
sed 's/name: media/name: default/' dns-pool.yaml | kubectl apply -f -
sed 's/name: media/name: listed/' allow-list-pool.yaml | kubectl apply -f -
kubectl label node games karpenter.sh/nodepool=games
kubectl label node listed karpenter.sh/nodepool=media
kubectl label node partner node-restriction.kubernetes.io/partner=true
sed 's/\( *\)hostNetwork: true/&\
\1nodeName: turn/' turn-server.yaml | kubectl apply -f -
kubectl create deployment media --image=media --replicas=2
kubectl create clusterrolebinding planner --clusterrole=externalip-plan --user=planner

await -n voip extipclaim/sip --for=condition=Ready
kubectl label node edge-1 edge-2 role=edge
kubectl apply -f ingress.yaml
sed 's/name: edge/name: floating/' failover.yaml | kubectl apply -f -

[ "$(uname)" != Linux ] || await -n voip extipclaim/sip \
  --for=jsonpath='{.status.conditions[?(@.type=="FailoverReady")].reason}'=NoStandby
await pdb/media --for=jsonpath='{.status.disruptionsAllowed}'=1
kubectl auth can-i list externalips --as=planner
await -n voip deployment/turn --for=jsonpath='{.status.readyReplicas}'=1
await node/listed --for=jsonpath='{.metadata.labels.externalip\.dev/address}'=203.0.113.8
await node/green-a --for=jsonpath='{.metadata.labels.externalip\.dev/address}'=203.0.113.7
await extip/partner-1 extip/floating extipfw/rtp externalippool/voip --for=condition=Ready
await -n ingress service/ingress --for=condition=externalip.dev/ready
kubectl label node edge-3 role=edge
kubectl apply -f shared-claim.yaml
await -n ingress service/front-udp --for=condition=externalip.dev/ready
kubectl externalip why svc/front-udp -n ingress | grep -q 'uses claim front'
await node/games --for=jsonpath='{.status.addresses[?(@.type=="ExternalIP")].address}'
await externalippool/default extip/turn --for=condition=DNSReady
echo all are ready`

// tryOtherExamples runs every file of docs/examples that the tutorial's commands do not.
func tryOtherExamples(s sandbox, tutorial []tutorialStep) {
	commands := otherExamples
	for _, step := range tutorial {
		commands += "\n" + step.command
	}
	files, err := os.ReadDir(cluster.Root("docs", "examples"))
	Expect(err).NotTo(HaveOccurred())
	for _, file := range files {
		Expect(commands).To(MatchRegexp(`[ /]\Q%s\E`, file.Name()), "no command tries this example in the sandbox")
	}

	for node := range strings.FieldsSeq("sip turn listed partner games green-a edge-1 edge-2 edge-3") {
		s.enter("sandbox> launch "+node, "^done\n")
	}
	for ip, tag := range map[string]string{
		"203.0.113.7": "externalip.dev/cluster=blue", "203.0.113.8": "use=partner-allow-list",
	} {
		s.enter("create "+ip, "^"+ip+"\n")
		s.enter("tag "+ip+" "+tag, "^done\n")
	}
	Expect(s.shell(otherExamples)).To(HaveSuffix("all are ready\n"))
	s.enter("list", "node-d has the open ports udp 10000-20000\n")
}
