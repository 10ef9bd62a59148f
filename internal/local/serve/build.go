package serve

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/mcpfamily/mcpfamily/internal/local/locallambda"
)

// A bootstrap is the file that a function is to run from.
type bootstrap struct {
	path string
	// isGiven means that the user named it, and so wants that very file if it can run.
	isGiven bool
}

// runnable returns the absolute path of a bootstrap that runs here. A Go binary is built
// again from its current source, since nothing shows how old it is.
func (d *deployment) runnable(ctx context.Context, name string, b bootstrap) (string, error) {
	path, err := filepath.Abs(b.path)
	if err != nil {
		return "", err
	}
	binary := locallambda.ReadGoBinary(path)
	if binary == nil || (b.isGiven && binary.RunsHere()) {
		d.watch(locallambda.Pattern{Dir: filepath.Dir(path), Glob: filepath.Base(path)})
		if binary != nil {
			d.Tell("%s runs from %s as it is, however old", name, b.path)
		}
		return exec.LookPath(path)
	}

	if built, ok := d.binaries[b.path]; ok {
		return built, nil
	}
	if d.Watch {
		d.watch(binary.Sources(ctx)...)
	}
	d.Tell("building %s from %s", name, binary.Package)
	built, err := binary.Build(ctx, d.buildDir)
	switch {
	case err == nil:
		d.built[binary.Package], d.binaries[b.path] = true, built
		return built, nil
	case !binary.RunsHere():
		return "", fmt.Errorf("it is for %s, and %w", binary.System(), err)
	case d.built[binary.Package]:
		return "", err // the last good build is newer than the asset
	}
	d.Tell("%s runs from its asset, which may be older than its source: %v", name, err)
	return exec.LookPath(path)
}

// placeCode sets a function's working folder. An asset is copied out of the cloud assembly,
// so that new processes still start after cdk.out has been deleted.
func (d *deployment) placeCode(function *locallambda.Function, codeDir string) error {
	code, err := filepath.Abs(codeDir)
	if err != nil {
		return err
	}
	function.Dir = code
	if _, err := os.Stat(filepath.Join(filepath.Dir(code), "manifest.json")); codeDir == "" || err != nil {
		return nil //nolint:nilerr // it is the user's own folder, which may be large
	}
	copied, err := os.MkdirTemp(d.buildDir, "code")
	if err != nil {
		return err
	}
	if filepath.Dir(function.Bootstrap) == code {
		function.Bootstrap = filepath.Join(copied, filepath.Base(function.Bootstrap))
	}
	function.Dir = copied
	return os.CopyFS(copied, os.DirFS(code))
}
