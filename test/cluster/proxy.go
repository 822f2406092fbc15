package cluster

import (
	"context"
	"io"
	"net"
	"net/url"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
)

// Proxy is a route to the API server, on loopback, that can be cut.
type Proxy struct {
	// Kubeconfig is the path of an administrator's that uses this route.
	Kubeconfig string

	address, target string
	cut             func()
}

// NewProxy returns a route that is cut until Connect is called.
func (c *Cluster) NewProxy(ctx context.Context) (*Proxy, error) {
	server, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	address, err := FreeAddress(ctx)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	if err != nil {
		return nil, err
	}
	for _, cluster := range config.Clusters {
		cluster.Server = "https://" + address
	}
	p := &Proxy{Kubeconfig: filepath.Join(c.Dir, address+".kubeconfig"), address: address, target: server.Host}
	return p, clientcmd.WriteToFile(*config, p.Kubeconfig)
}

// Connect opens the route.
func (p *Proxy) Connect(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	p.cut = func() {
		_ = listener.Close() // It may be closed already.
		cancel()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(ctx, client)
		}
	}()
	return nil
}

// Cut ends every connection, and refuses new ones.
func (p *Proxy) Cut() {
	if p.cut != nil {
		p.cut()
	}
}

// forward reports no error, since the client sees each as a broken connection.
func (p *Proxy) forward(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		cancel()
	}
	go pipe(client, server)
	go pipe(server, client)
	<-ctx.Done()
}
