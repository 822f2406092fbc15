package manifest

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"k8s.io/cli-runtime/pkg/resource"
)

// kustomizationFiles are the names that kustomize looks for.
var kustomizationFiles = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// ReadKustomization builds a directory, as kubectl's -k does.
func ReadKustomization(dir string) (Files, error) {
	documents, err := build(newBuilder().FilenameParam(false, &resource.FilenameOptions{Kustomize: dir}))
	if err != nil {
		return Files{}, err
	}
	return byKind(documents, "-k "+dir)
}

// refuseKustomization fails if -f would read a directory that has a kustomization, whose patches are no whole objects.
// It leaves any other fault of the path to the reader of files.
func refuseKustomization(root string, recursive bool) error {
	if slices.Contains(kustomizationFiles, filepath.Base(root)) {
		return errKustomization(root)
	}
	return filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil //nolint:nilerr // It is a file, or the reader reports it.
		case entry.IsDir() && !recursive && filepath.Clean(path) != filepath.Clean(root):
			return filepath.SkipDir
		case slices.Contains(kustomizationFiles, entry.Name()):
			return errKustomization(path)
		}
		return nil
	})
}

func errKustomization(path string) error {
	return fmt.Errorf("%s is a kustomization, so use -k %s in place of -f", path, filepath.Dir(path))
}
