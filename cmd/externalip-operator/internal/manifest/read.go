// Package manifest does to files what kubectl and the API server would do, without asking a cluster.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"externalip.dev/operator/api/v1alpha1"
)

// The kinds that are ours.
const (
	KindIP       = "ExternalIP"
	KindPool     = "ExternalIPPool"
	KindClaim    = "ExternalIPClaim"
	KindFirewall = "ExternalIPFirewall"
)

// Kinds lists them.
var Kinds = []string{KindIP, KindPool, KindClaim, KindFirewall}

// stdinPath stands for standard input.
const stdinPath = "-"

// ErrNoNamespace is about an object that belongs in a namespace and names none.
var ErrNoNamespace = errors.New("metadata.namespace is missing, and a plan cannot tell where it would be applied")

// Document is an object in a file.
type Document struct {
	*unstructured.Unstructured
	// Source is the file's path.
	Source string
}

// String names the object and its file.
func (d Document) String() string {
	return fmt.Sprintf("%s: %s %q", d.Source, d.GetKind(), nameOf(d.Unstructured))
}

// Files are the objects that were read, in their order.
type Files struct {
	Documents []Document
	// Skipped are those of other kinds.
	Skipped []Document
}

// Read takes files, directories and "-", as kubectl's -f does.
func Read(paths []string, recursive bool, stdin io.Reader) (Files, error) {
	var all []Document
	for _, path := range paths {
		documents, err := readPath(path, recursive, stdin)
		if err != nil {
			return Files{}, err
		}
		all = append(all, documents...)
	}
	if len(paths) == 0 {
		return Files{}, nil
	}
	return byKind(all, "-f "+strings.Join(paths, ", "))
}

// byKind separates the documents of our kinds from the others. source is for a message.
func byKind(documents []Document, source string) (files Files, _ error) {
	// A template that failed earlier in a pipeline must not pass for a change that does no harm.
	if len(documents) == 0 {
		return files, fmt.Errorf("there is no object in %s", source)
	}
	for _, document := range documents {
		if err := checkType(document); err != nil {
			return Files{}, fmt.Errorf("%s: %w", document, err)
		}
		if document.GroupVersionKind().Group == v1alpha1.GroupVersion.Group {
			files.Documents = append(files.Documents, document)
		} else {
			files.Skipped = append(files.Skipped, document)
		}
	}
	return files, nil
}

func newBuilder() *resource.Builder {
	return resource.NewLocalBuilder().Unstructured().Flatten().ContinueOnError()
}

func readPath(path string, recursive bool, stdin io.Reader) ([]Document, error) {
	if path == stdinPath {
		return build(newBuilder().Stream(stdin, "standard input"))
	}
	if err := refuseKustomization(path, recursive); err != nil {
		return nil, err
	}
	options := &resource.FilenameOptions{Filenames: []string{path}, Recursive: recursive}
	return build(newBuilder().FilenameParam(false, options))
}

func build(builder *resource.Builder) ([]Document, error) {
	infos, err := builder.Do().Infos()
	if err != nil {
		return nil, err
	}
	documents := make([]Document, len(infos))
	for i, info := range infos {
		object, ok := info.Object.(*unstructured.Unstructured)
		if !ok {
			return nil, fmt.Errorf("%s: a document is not a Kubernetes object", info.Source)
		}
		documents[i] = Document{Unstructured: object, Source: info.Source}
	}
	return documents, nil
}

// checkType fails for an object that is meant to be ours and is misspelled, which must not be skipped in silence.
func checkType(document Document) error {
	kinds, found := Kinds, document.GroupVersionKind()
	ourKind := slices.ContainsFunc(kinds, func(kind string) bool { return strings.EqualFold(kind, found.Kind) })
	ourGroup := strings.Contains(strings.ToLower(document.GetAPIVersion()), "externalip")
	// Other projects have an ExternalIP too, in a group of their own. Every such group has a dot.
	foreignGroup := !ourGroup && strings.Contains(found.Group, ".")
	switch {
	case foreignGroup || !ourGroup && !ourKind:
		return nil
	case found.GroupVersion() != v1alpha1.GroupVersion:
		return fmt.Errorf("apiVersion must be %s, not %q", v1alpha1.GroupVersion, document.GetAPIVersion())
	case !slices.Contains(kinds, found.Kind):
		return fmt.Errorf("kind must be %s, in exactly that case, not %q", strings.Join(kinds, " or "), found.Kind)
	case document.GetName() == "":
		return errors.New("metadata.name is missing")
	case found.Kind == KindClaim && document.GetNamespace() == "":
		return ErrNoNamespace
	}
	return nil
}
