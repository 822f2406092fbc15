//go:build node && linux

package node

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/test/cluster"
)

// The operator's image is the one that `make image` builds. No other can be pulled, so each is made of programs that
// are at hand. Those that the manual names stand in for the real ones.
const (
	sandboxImage  = "registry.example.com/pause:1"
	operatorImage = "registry.example.com/externalip-operator"
	brokerImage   = "registry.example.com/kafka:4"
	ingressImage  = "registry.example.com/ingress:1"
)

type image struct {
	name string
	// programs maps paths in the image to paths here.
	programs map[string]string
	// scripts maps paths in the image to their text.
	scripts    map[string]string
	entrypoint []string
}

// writeImages returns the paths of archives that containerd can import.
func writeImages() (archives []string) {
	busybox := unpacked("bin/busybox")
	if _, err := os.Stat(busybox); err != nil {
		busybox = unpacked("usr/bin/busybox")
	}
	echo := withLibraries(cluster.Root("bin", "echoserver"))
	echoAndShell := maps.Clone(echo)
	echoAndShell["/bin/sh"] = busybox
	for _, i := range []image{
		{
			name: sandboxImage, programs: map[string]string{"/sleep": busybox},
			entrypoint: []string{"/sleep", "infinity"},
		},
		{name: ingressImage, programs: echo, entrypoint: []string{"/echoserver", "-tcp=8080,8443", "-udp=8443"}},
		{
			name: brokerImage, programs: echoAndShell,
			scripts: map[string]string{
				"/bin/kafka-server-start.sh": "#!/bin/sh\necho \"$@\"\nexec /echoserver -tcp=9094\n",
			},
		},
	} {
		path := filepath.Join(scratch, filepath.Base(i.name)+".tar")
		w.Must(os.WriteFile(path, i.archive(), 0o600))
		archives = append(archives, path)
	}
	return append(archives, cluster.Root("bin", "image.tar"))
}

// withLibraries saves compiling everything a second time, without cgo.
func withLibraries(program string) map[string]string {
	files := map[string]string{"/" + filepath.Base(program): program}
	needed, _ := w.Run(w.Ctx, "", "ldd", program) // It fails for a program that needs none.
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(needed, -1) {
		files[library] = library
	}
	return files
}

// archive has the format of `docker save`.
func (i image) archive() []byte {
	files := map[string][]byte{}
	for path, source := range i.programs {
		content, err := os.ReadFile(source)
		Expect(err).NotTo(HaveOccurred())
		files[path[1:]] = content
	}
	for path, text := range i.scripts {
		files[path[1:]] = []byte(text)
	}
	layer := tarOf(files)
	type object = map[string]any
	return tarOf(map[string][]byte{
		"layer.tar": layer,
		"config.json": jsonOf(object{
			"os": "linux", "architecture": runtime.GOARCH,
			"config": object{"Entrypoint": i.entrypoint, "Env": []string{"PATH=/bin"}},
			"rootfs": object{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}},
		}),
		"manifest.json": jsonOf([]object{
			{"Config": "config.json", "RepoTags": []string{i.name}, "Layers": []string{"layer.tar"}},
		}),
	})
}

func tarOf(files map[string][]byte) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w.Must(writer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}))
		Expect(writer.Write(files[name])).To(Equal(len(files[name])))
	}
	w.Must(writer.Close())
	return archive.Bytes()
}

func jsonOf(value any) []byte {
	text, err := json.Marshal(value)
	w.Must(err)
	return text
}
