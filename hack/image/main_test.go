package main

import (
	"archive/tar"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func filesIn(image v1.Image) map[string]string {
	files, reader := map[string]string{}, tar.NewReader(mutate.Extract(image))
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		files[header.Name] = string(must(io.ReadAll(reader)))
	}
	return files
}

func hasRoot(bundle, commonName string) bool {
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		if must(x509.ParseCertificate(block.Bytes)).Subject.CommonName == commonName {
			return true
		}
	}
	return false
}

func TestEachPlatformPullsItsOwnBinary(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	o := options{tag: server.Listener.Addr().String() + "/operator:1.2.3", layout: t.TempDir(), push: true}
	architectures := []string{"amd64", "arm64"}
	for _, architecture := range architectures {
		path := filepath.Join(t.TempDir(), "binary")
		if err := os.WriteFile(path, []byte(architecture), 0o600); err != nil {
			t.Fatal(err)
		}
		o.binaries = append(o.binaries, "linux/"+architecture+"="+path)
	}
	digest := must(run(o))
	if again := must(run(o)); again != digest {
		t.Errorf("a second build has the digest %s, want %s", again, digest)
	}

	pinned := must(name.ParseReference(o.tag + "@" + digest.String()))
	if err := validate.Index(must(remote.Index(pinned))); err != nil {
		t.Error(err)
	}
	for _, architecture := range architectures {
		image := must(remote.Image(pinned, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture})))
		config, files := must(image.ConfigFile()).Config, filesIn(image)
		if program := files[config.Entrypoint[0][1:]]; program != architecture || config.User != "65532:65532" {
			t.Errorf("%s runs the binary for %q as the user %q", architecture, program, config.User)
		}
		if !hasRoot(files["etc/ssl/certs/ca-certificates.crt"], "Amazon Root CA 1") {
			t.Errorf("%s would not trust AWS", architecture)
		}
	}
}

func TestAPushNeedsARegistry(t *testing.T) {
	// With no binary, nothing could be sent even if the check were gone.
	if _, err := run(options{tag: "operator:1", push: true}); err == nil || !strings.Contains(err.Error(), "registry") {
		t.Errorf("got %v, want a refusal", err)
	}
}
