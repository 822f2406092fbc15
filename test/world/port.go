package world

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Port is a TCP port on loopback that stands for one of a node. It stays reserved whether it answers or not, so a
// probe of it never reaches another program.
type Port struct {
	Number int32

	world *World
	ip    netip.Addr
	// reservation is a socket that is bound and never listens.
	reservation int
	// closers end the present behaviour.
	closers  []func() error
	accepted atomic.Int64
}

// OpenPort returns a port that answers. It is closed with the world.
func (w *World) OpenPort() *Port { return w.OpenPortOn(loopback) }

// OpenPortOn does the same on another address of the loopback interface.
func (w *World) OpenPortOn(ip netip.Addr) *Port {
	p := &Port{world: w, ip: ip}
	p.reservation = p.bind()
	bound, err := syscall.Getsockname(p.reservation)
	w.Must(err)
	address, _ := bound.(*syscall.SockaddrInet4)
	p.Number = int32(address.Port) //nolint:gosec // A port has 16 bits.
	w.mu.Lock()
	w.ports = append(w.ports, p)
	w.mu.Unlock()
	p.Answer()
	return p
}

// Kubelet makes this the kubelet's port of a node that is being registered, and its address the InternalIP.
func (p *Port) Kubelet(node *corev1.Node) {
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: p.ip.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = p.Number
}

// Accepted counts the connections that the port has answered.
func (p *Port) Accepted() int64 { return p.accepted.Load() }

// Answer accepts connections from now on.
func (p *Port) Answer() {
	listener := p.listen(syscall.SOMAXCONN)
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			p.accepted.Add(1)
			_ = connection.Close()
		}
	}()
}

// Refuse resets connections from now on, as a node does whose server has ended.
func (p *Port) Refuse() {
	for _, closer := range p.closers {
		p.world.Must(closer())
	}
	p.closers = nil
}

// Drop ignores connections from now on, as a node does that hangs. The kernel does that once a listener's queue is
// full.
func (p *Port) Drop() {
	address := p.listen(0).Addr().String()
	dialer := net.Dialer{Timeout: 100 * time.Millisecond}
	for {
		connection, err := dialer.DialContext(p.world.Ctx, "tcp", address)
		if err != nil {
			failure, _ := errors.AsType[net.Error](err)
			p.world.Expect(failure != nil && failure.Timeout()).To(gomega.BeTrue(), "%v is no timeout", err)
			return
		}
		p.closers = append(p.closers, connection.Close)
	}
}

func (p *Port) bind() int {
	syscall.ForkLock.RLock() // A program that inherited the socket would keep it listening.
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(socket)
	syscall.ForkLock.RUnlock()
	p.world.Must(err)
	p.world.Must(syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	p.world.Must(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: p.ip.As4(), Port: int(p.Number)}))
	return socket
}

func (p *Port) listen(backlog int) net.Listener {
	p.Refuse()
	socket := p.bind()
	p.world.Must(syscall.Listen(socket, backlog))
	file := os.NewFile(uintptr(socket), "port")
	listener, err := net.FileListener(file)
	p.world.Must(errors.Join(err, file.Close()))
	p.closers = append(p.closers, listener.Close)
	return listener
}

// ClosePorts gives up every port. No operator may be running.
func (w *World) ClosePorts() {
	for _, p := range w.ports {
		p.Refuse()
		w.Must(syscall.Close(p.reservation))
	}
	w.ports = nil
}
