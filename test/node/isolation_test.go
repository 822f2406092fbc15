//go:build node && linux

package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"externalip.dev/operator/test/cluster"
)

const (
	// stageVariable tells this program how far its isolation has come.
	stageVariable = "EXTERNALIP_TEST_STAGE"
	self          = "/proc/self/exe"
	// scratch is in memory, and is the only place that the suite can write to.
	scratch = "/run"
)

// TestMain runs the suite as the first process of new namespaces. When that ends, however it does, the kernel ends
// every other process in them, and their mounts, interfaces and firewall rules go too.
func TestMain(m *testing.M) {
	var err error
	switch stage := os.Getenv(stageVariable); {
	case stage == "":
		err = runInNamespaces()
	case !inNewNamespaces():
		err = errors.New(stageVariable + " is set, but these are not new namespaces; unset it")
	case stage == "mount":
		err = runProtected()
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "make test-node:", err)
		os.Exit(1)
	}
}

func runInNamespaces() error {
	if os.Geteuid() != 0 {
		return errors.New("a kubelet needs root")
	}
	suite := exec.CommandContext(context.Background(), self, os.Args[1:]...)
	suite.Stdout, suite.Stderr, suite.Env = os.Stdout, os.Stderr, append(os.Environ(), stageVariable+"=mount")
	suite.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		Pdeathsig:  syscall.SIGKILL,
	}
	runtime.LockOSThread() // The signal comes when the thread ends, and not the process.
	return suite.Run()
}

func inNewNamespaces() bool {
	interfaces, err := net.Interfaces()
	isUp := func(link net.Interface) bool { return link.Flags&net.FlagUp != 0 }
	return err == nil && os.Getpid() == 1 && !slices.ContainsFunc(interfaces, isUp)
}

// The setting that ends the suite with its parent belongs to the first thread, so that one must call Exec.
func init() { runtime.LockOSThread() }

// unpacked returns a path among the packages that hack/tools.sh has unpacked.
func unpacked(path string) string { return cluster.Root(".tools", "node", path) }

// runProtected starts this program once more, since envtest chooses its directories before main begins.
func runProtected() error {
	// The names of these directories depend on the architecture.
	extensions, _ := filepath.Glob(unpacked("usr/lib/*/xtables"))
	libraries, _ := filepath.Glob(unpacked("lib/*-linux-*"))
	if len(extensions) == 0 {
		return errors.New("the programs of a node are missing; run hack/tools.sh node")
	}
	if err := protectMachine(); err != nil {
		return err
	}
	path := []string{filepath.Join(scratch, "bin")}
	for _, dir := range []string{"usr/sbin", "usr/bin", "sbin", "bin"} {
		path = append(path, unpacked(dir), "/"+dir)
	}
	return syscall.Exec(self, os.Args, []string{
		stageVariable + "=test", "HOME=" + scratch, "TMPDIR=" + scratch,
		"KUBEBUILDER_ASSETS=" + filepath.Dir(cluster.Tool("kube-apiserver")),
		"PATH=" + strings.Join(path, ":"),
		"LD_LIBRARY_PATH=" + strings.Join(append(libraries, filepath.Dir(extensions[0])), ":"),
		"XTABLES_LIBDIR=" + extensions[0],
	})
}

// kubeletSysctls are those that a kubelet sets for the whole machine, unless it reads these values.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// protectMachine makes the machine's files, cgroups and sysctls read-only. The network's sysctls stay writable, since
// each namespace has its own.
func protectMachine() error {
	// Nothing is mounted until this has succeeded, or it could spread to the machine's own mounts.
	private := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY, Propagation: unix.MS_PRIVATE}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, private); err != nil {
		return fmt.Errorf("making all mounts private and read-only, which needs Linux 5.12: %w", err)
	}
	bind := func(from, to string) error { return unix.Mount(from, to, "", unix.MS_BIND, "") }
	err := errors.Join(
		unix.Mount("tmpfs", scratch, "tmpfs", 0, "mode=755"),
		unix.Mount("proc", "/proc", "proc", 0, ""),
		bind("/proc/sys", "/proc/sys"),
		bind("/proc/sys/net", "/proc/sys/net"),
		unix.MountSetattr(unix.AT_FDCWD, "/proc/sys", 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}),
	)
	for name, value := range kubeletSysctls {
		file := filepath.Join(scratch, filepath.Base(name))
		err = errors.Join(err, os.WriteFile(file, []byte(value), 0o600), bind(file, "/proc/sys/"+name))
	}
	return err
}
