package locallambda

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// ForThisMachine returns the absolute path of a bootstrap that runs here. A Go
// binary for another system is built again into buildDir, from the current
// source of the package that it names. Anything else is taken as it is.
func ForThisMachine(ctx context.Context, bootstrap, buildDir string) (string, error) {
	bootstrap, err := filepath.Abs(bootstrap)
	if err != nil {
		return "", err
	}
	if info, err := buildinfo.ReadFile(bootstrap); err == nil {
		settings := map[string]string{}
		for _, setting := range info.Settings {
			settings[setting.Key] = setting.Value
		}
		if settings["GOOS"] != runtime.GOOS || settings["GOARCH"] != runtime.GOARCH {
			return rebuild(ctx, info.Path, settings, buildDir)
		}
	}
	return exec.LookPath(bootstrap)
}

func rebuild(ctx context.Context, mainPackage string, settings map[string]string, buildDir string) (string, error) {
	dir, err := os.MkdirTemp(buildDir, "")
	if err != nil {
		return "", err
	}
	// Windows needs the extension, and no other system minds it.
	binary := filepath.Join(dir, "bootstrap.exe")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-tags="+settings["-tags"], "-o", binary, "--",
		mainPackage)
	build.Env = append(os.Environ(), "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH,
		"CGO_ENABLED="+settings["CGO_ENABLED"])
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("it is for %s/%s, and building %s for this machine, in the current folder, failed (%w): %s",
			settings["GOOS"], settings["GOARCH"], mainPackage, err, output)
	}
	return binary, nil
}
