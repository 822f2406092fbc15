//go:build node && linux

package node

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"externalip.dev/operator/internal/cloudmodel"
)

// The suite's own network namespace is the cloud: it routes between the client and the nodes, and serves the control
// plane and the simulator. No link leads anywhere else.
//
//	client ── internet ── [ the suite ] ── vpc ─┬─ node-a ── pods
//	                                            └─ node-b ── pods
const (
	clientIP      = "203.0.113.10"
	clientGateway = "203.0.113.1"
	vpcGateway    = "10.0.255.254"
	serviceRange  = "10.96.0.0/16"
	// apiServerIP is the first Service IP, which is where pods look for the API server.
	apiServerIP = "10.96.0.1"
	podRange    = "10.244.0.0/16"
)

// translation is one-to-one and keeps no state, as an internet gateway's is. A node without an address is cut off
// from the client, and no private IP is reachable from there.
const translation = `
table ip cloud {
	map private { type ipv4_addr : ipv4_addr; }
	map public { type ipv4_addr : ipv4_addr; }
	chain inbound {
		type filter hook prerouting priority raw;
		iifname "internet" ip daddr set ip daddr map @private accept
		iifname "internet" drop
	}
	chain outbound {
		type filter hook postrouting priority srcnat;
		oifname "internet" ip saddr set ip saddr map @public accept
		oifname "internet" drop
	}
}`

// host is a machine of the test: network, mount and host name namespaces, which a sleeping process keeps alive.
type host struct{ pid string }

func newHost() host {
	keeper := exec.CommandContext(context.Background(), "sleep", "infinity")
	keeper.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWUTS}
	Expect(keeper.Start()).To(Succeed())
	return host{strconv.Itoa(keeper.Process.Pid)}
}

// enter returns the arguments with which nsenter runs a command on the host.
func (h host) enter(command ...string) []string {
	return append([]string{"--target", h.pid, "--net", "--mount", "--uts"}, command...)
}

func (h host) script(format string, args ...any) {
	GinkgoHelper()
	Expect(execute(fmt.Sprintf(format, args...), "nsenter", h.enter("sh", "-e")...)).To(Succeed())
}

func script(format string, args ...any) {
	GinkgoHelper()
	Expect(execute(fmt.Sprintf(format, args...), "sh", "-e")).To(Succeed())
}

func execute(stdin, program string, args ...string) error {
	command := exec.CommandContext(context.Background(), program, args...)
	command.Stdin = strings.NewReader(stdin)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s\nits input was: %s", program, err, output, stdin)
	}
	return nil
}

// connect gives a host an interface, whose other end the suite has under the name link.
func (h host) connect(link, address, gateway string) {
	script("ip link add %s up type veth peer name eth0 netns %s", link, h.pid)
	h.script(`
		ip link set lo up
		ip link set eth0 up
		ip address add %s dev eth0
		ip route add default via %s`, address, gateway)
}

// startNetwork returns the client's host.
func startNetwork() host {
	script(`
		ip link set lo up
		ip address add %s/32 dev lo
		ip link add vpc up type bridge
		ip address add %s/16 dev vpc
		echo 1 >/proc/sys/net/ipv4/ip_forward`, apiServerIP, vpcGateway)
	Expect(execute(translation, "nft", "-f", "-")).To(Succeed())
	outside := newHost()
	outside.connect("internet", clientIP+"/24", clientGateway)
	script("ip address add %s/24 dev internet", clientGateway)
	return outside
}

// translate makes the translation follow the simulator's associations.
func translate(change cloudmodel.Change) {
	defer GinkgoRecover()
	rules := "flush map ip cloud private\nflush map ip cloud public\n"
	for _, address := range change.Others() {
		if address.PrivateIP != "" {
			rules += fmt.Sprintf("add element ip cloud private { %s : %s }\n", address.IP, address.PrivateIP)
			rules += fmt.Sprintf("add element ip cloud public { %s : %s }\n", address.PrivateIP, address.IP)
		}
	}
	Expect(execute(rules, "nft", "-f", "-")).To(Succeed())
}

// reply is what the echo server says.
type reply struct{ Pod, ClientIP string }

// ask sends one request from the host to an echo server.
func (h host) ask(protocol, ip string, port int) (answer reply, err error) {
	const timeout = time.Second
	connection, err := h.dial(protocol, net.JoinHostPort(ip, strconv.Itoa(port)), timeout)
	if err != nil {
		return answer, err
	}
	defer func() { _ = connection.Close() }()
	err = connection.SetDeadline(time.Now().Add(timeout))
	if err == nil && protocol == "udp" {
		_, err = connection.Write([]byte("?"))
	}
	if err == nil {
		_, err = fmt.Fscanln(bufio.NewReader(connection), &answer.Pod, &answer.ClientIP)
	}
	return answer, err
}

func (h host) dial(protocol, address string, timeout time.Duration) (connection net.Conn, err error) {
	namespace, err := os.Open("/proc/" + h.pid + "/ns/net")
	if err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // It is never unlocked, so that the thread ends with the goroutine.
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			connection, err = (&net.Dialer{Timeout: timeout}).DialContext(context.Background(), protocol, address)
		}
	}()
	<-done
	return connection, errors.Join(err, namespace.Close())
}
