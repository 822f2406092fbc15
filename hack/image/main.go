// Command image packs the operator's binaries into one image for several platforms. It needs no container engine and
// no base image. It is a module of its own, so that the operator does not depend on what it imports.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type options struct {
	tag, source, layout string
	push                bool
	// binaries are PLATFORM=PATH, such as linux/arm64=bin/operator.
	binaries []string
}

func main() {
	var o options
	flag.StringVar(&o.tag, "tag", "", "The image's name, as REPOSITORY:TAG.")
	flag.StringVar(&o.source, "source", "", "The URL of the source repository, for the image's labels.")
	flag.StringVar(&o.layout, "layout", "", "The directory to write the image to, in the OCI layout.")
	flag.BoolVar(&o.push, "push", false, "Also push the image, with the credentials of docker login or podman login.")
	flag.Parse()
	o.binaries = flag.Args()
	digest, err := run(o)
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Printf("%s@%s\n", o.tag, digest)
}

func run(o options) (digest v1.Hash, err error) {
	tag, err := name.NewTag(o.tag)
	if err != nil {
		return digest, fmt.Errorf("%q is not the name of an image: %w", o.tag, err)
	}
	if o.push && !strings.HasPrefix(o.tag, tag.RegistryStr()+"/") && !strings.HasPrefix(o.tag, "docker.io/") {
		return digest, fmt.Errorf("%q names no registry to push to; start IMAGE_REPOSITORY with its host", o.tag)
	}
	if len(o.binaries) == 0 || o.layout == "" {
		return digest, errors.New("give -layout, and one PLATFORM=PATH for each binary")
	}
	labels := map[string]string{
		"org.opencontainers.image.version":  tag.TagStr(),
		"org.opencontainers.image.licenses": "Apache-2.0",
	}
	if o.source != "" {
		labels["org.opencontainers.image.source"] = o.source
	}
	index, err := newIndex(o.binaries, labels)
	if err != nil {
		return digest, err
	}
	directory, err := layout.Write(o.layout, empty.Index)
	if err != nil {
		return digest, err
	}
	// A kubelet asks for an image that names no registry under the shorter of Docker Hub's two names.
	fullName := strings.Replace(tag.Name(), name.DefaultRegistry+"/", "docker.io/", 1)
	err = directory.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"io.containerd.image.name": fullName, "org.opencontainers.image.ref.name": tag.TagStr(),
	}))
	if err == nil && o.push {
		err = remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	if err != nil {
		return digest, err
	}
	return index.Digest()
}
