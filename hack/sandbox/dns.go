package main

import (
	"context"
	"fmt"
	"net"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"externalip.dev/operator/test/cluster"
)

// dnsEndpoints is the part of a list of DNSEndpoints that has the records.
type dnsEndpoints struct {
	Items []struct {
		Spec struct {
			Endpoints []struct {
				DNSName string   `json:"dnsName"`
				Targets []string `json:"targets"`
			} `json:"endpoints"`
		} `json:"spec"`
	} `json:"items"`
}

// serveDNS stands in for external-dns and a DNS provider. It answers from the DNSEndpoints until it is closed.
func serveDNS(ctx context.Context, control *cluster.Cluster) (net.PacketConn, error) {
	crd := envtest.CRDInstallOptions{Paths: []string{cluster.Root("test", "testdata", "dnsendpoint-crd.yaml")}}
	if _, err := envtest.InstallCRDs(control.Config, crd); err != nil {
		return nil, fmt.Errorf("installing the CRD of external-dns: %w", err)
	}
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", localhost.String()+":0")
	if err != nil {
		return nil, err
	}
	server := &dns.Server{PacketConn: socket, Handler: dns.HandlerFunc(func(writer dns.ResponseWriter, query *dns.Msg) {
		_ = writer.WriteMsg(answer(ctx, control.Client, query)) // The operator asks again.
	})}
	go func() { _ = server.ActivateAndServe() }() // It ends with an error when the socket is closed.
	return socket, nil
}

func answer(ctx context.Context, reader client.Reader, query *dns.Msg) *dns.Msg {
	question, reply := query.Question[0], new(dns.Msg).SetReply(query)
	ips, err := publishedIPs(ctx, reader, question.Name)
	reply.Authoritative = true
	switch {
	case err != nil:
		reply.Rcode = dns.RcodeServerFailure
	case len(ips) == 0:
		reply.Rcode = dns.RcodeNameError
	case question.Qtype == dns.TypeA:
		header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}
		for _, ip := range ips {
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: net.ParseIP(ip)})
		}
	}
	reply.Compress = true
	return reply
}

func publishedIPs(ctx context.Context, reader client.Reader, name string) (ips []string, err error) {
	var list unstructured.UnstructuredList
	list.SetAPIVersion("externaldns.k8s.io/v1alpha1")
	list.SetKind("DNSEndpointList")
	if err := reader.List(ctx, &list); err != nil {
		return nil, err
	}
	var published dnsEndpoints
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &published)
	if err != nil {
		return nil, err
	}
	for _, item := range published.Items {
		for _, endpoint := range item.Spec.Endpoints {
			if dns.Fqdn(endpoint.DNSName) == name {
				ips = append(ips, endpoint.Targets...)
			}
		}
	}
	return ips, nil
}
