package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Process is a program that runs beside the cluster.
type Process struct {
	*exec.Cmd
	// LogFile has its output.
	LogFile string
	// Exited is closed once it has ended.
	Exited chan struct{}
}

func (c *Cluster) command(ctx context.Context, program string, args []string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "cache"),
		"HELM_CACHE_HOME="+c.Dir, "HELM_CONFIG_HOME="+c.Dir, "HELM_DATA_HOME="+c.Dir)
	return command
}

// Run runs a program to its end as the administrator, and returns what it printed.
func (c *Cluster) Run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	command := c.command(ctx, program, args)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// Spawn starts a program. env adds to its environment.
func (c *Cluster) Spawn(program string, args []string, env ...string) (*Process, error) {
	log, err := os.CreateTemp(c.Dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // The child has its own copy.
	p := &Process{Cmd: c.command(context.Background(), program, args), LogFile: log.Name(), Exited: make(chan struct{})}
	p.Env, p.Stdout, p.Stderr = append(p.Env, env...), log, log
	if err := p.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.Wait() // ProcessState has the result.
		close(p.Exited)
	}()
	return p, nil
}

// SpawnComponent starts kube-scheduler or kube-controller-manager.
func (c *Cluster) SpawnComponent(name string, args ...string) (*Process, error) {
	return c.Spawn(Tool(name), append(args, "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0"))
}

// Log returns what the process has printed so far.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.LogFile)
	return string(log)
}

// End sends a signal and waits for the process to end.
func (p *Process) End(signal syscall.Signal) {
	_ = p.Process.Signal(signal) // It may have ended already.
	<-p.Exited
}

// Kill ends the process at once.
func (p *Process) Kill() { p.End(syscall.SIGKILL) }

// Build compiles our commands into bin/, as `make build` does.
func Build(ctx context.Context) error {
	const tags = "-tags=kustomize_disable_go_plugin_support,grpcnotrace" // As in the Makefile.
	build := exec.CommandContext(ctx, "go", "build", tags, "-ldflags=-s -w", "-o", "bin/", "./cmd/...")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w: %s", err, output)
	}
	return nil
}

// FreeAddress returns a loopback host:port that nothing listens on.
func FreeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
