// Package cfn reads HTTP APIs out of CloudFormation templates and CDK cloud
// assemblies. What it cannot resolve it marks as unresolved; it drops no route.
package cfn

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/textfile"
)

// These limits end a loop of nested stacks or assemblies, and are far above
// CloudFormation's own.
const (
	maxNesting    = 32
	maxFiles      = 10_000
	maxTotalBytes = 16 * textfile.MaxBytes
)

// Assembly is the stacks that were read together.
type Assembly struct {
	Stacks []*Stack

	filesRead, bytesRead int
}

// Stack is one template, at its place in an assembly.
type Stack struct {
	Name  string // empty for a lone template
	Bytes int

	template  object
	resources []*resource // by logical ID
	byID      map[string]*resource
	parent    *resource // the resource that nests this stack
	origin
}

// origin is what a stack passes on to the stacks nested in it.
type origin struct {
	dir          string
	assets       map[string]string // paths by hash, relative to dir
	environment  string            // the stage, account and region that exports are shared in
	physicalName string
}

type resource struct {
	stack      *Stack
	id, kind   string
	body       object
	properties object
	nested     *Stack
}

func (r *resource) name() string { return apimodel.Qualify(r.stack.Name, r.id) }

// ResourceCount returns how many resources the stack's own template has.
func (s *Stack) ResourceCount() int { return len(s.resources) }

// Load reads a cloud assembly's folder or a template file.
func Load(path string) (*Assembly, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	a := &Assembly{}
	if info.IsDir() {
		return a, a.addAssembly(path, "", 0)
	}
	from := origin{dir: filepath.Dir(path)}
	if from.assets, err = Assets(strings.TrimSuffix(path, ".template.json") + ".assets.json"); err != nil {
		return nil, err
	}
	_, err = a.addTemplateFile(path, &Stack{origin: from}, 0)
	return a, err
}

// Read reads one template. Nested stacks are not followed.
func Read(r io.Reader) (*Assembly, error) {
	data, err := textfile.ReadAll(r)
	if err != nil {
		return nil, err
	}
	a := &Assembly{}
	return a, a.addTemplate(data, &Stack{})
}

// Assets returns the source paths in a CDK asset manifest, by asset hash. A
// manifest that does not exist has none.
func Assets(manifestPath string) (map[string]string, error) {
	var manifest struct {
		Files, DockerImages map[string]struct{ Source struct{ Path string } }
	}
	if err := readJSON(manifestPath, &manifest); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	paths := map[string]string{}
	for hash, asset := range manifest.Files {
		paths[hash] = asset.Source.Path
	}
	for hash := range manifest.DockerImages {
		paths[hash] = ""
	}
	return paths, nil
}

func readJSON(path string, into any) error {
	data, err := textfile.Read(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w; run cdk synth again", path, err)
	}
	return nil
}

func (a *Assembly) count(path string, bytes, depth int) error {
	a.filesRead++
	a.bytesRead += bytes
	if depth > maxNesting || a.filesRead > maxFiles || a.bytesRead > maxTotalBytes {
		return fmt.Errorf("%s: past the limit of %d levels of nesting, %d files or %d MiB in all; check that no stack includes itself",
			path, maxNesting, maxFiles, maxTotalBytes>>20)
	}
	return nil
}

func (a *Assembly) addAssembly(dir, stage string, depth int) error {
	var manifest struct {
		Artifacts map[string]struct {
			Type, Environment, DisplayName string

			Properties struct{ TemplateFile, StackName, DirectoryName string }
		}
	}
	if err := a.count(dir, 0, depth); err != nil {
		return err
	}
	if err := readJSON(filepath.Join(dir, "manifest.json"), &manifest); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has no manifest.json, so it is not a cloud assembly; run cdk synth, or name a template file", dir)
	} else if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(manifest.Artifacts)) {
		var err error
		switch artifact := manifest.Artifacts[id]; artifact.Type {
		case "cdk:cloud-assembly":
			err = a.addAssembly(filepath.Join(dir, artifact.Properties.DirectoryName), stage+"/"+id, depth+1)
		case "aws:cloudformation:stack":
			from := origin{dir: dir, environment: stage + " " + artifact.Environment, physicalName: cmp.Or(artifact.Properties.StackName, id)}
			if from.assets, err = Assets(filepath.Join(dir, id+".assets.json")); err == nil {
				_, err = a.addTemplateFile(filepath.Join(dir, artifact.Properties.TemplateFile), &Stack{Name: cmp.Or(artifact.DisplayName, id), origin: from}, depth)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *Assembly) addTemplateFile(path string, stack *Stack, depth int) (*Stack, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	if err := a.count(path, len(data), depth); err != nil {
		return nil, err
	}
	if err := a.addTemplate(data, stack); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, r := range stack.resources {
		if r.kind != nestedStackType {
			continue
		}
		if file, ok := r.localAsset(r.properties["TemplateURL"], false); ok {
			child := &Stack{Name: r.name(), parent: r, origin: stack.origin}
			child.dir = filepath.Dir(file)
			if r.nested, err = a.addTemplateFile(file, child, depth+1); err != nil {
				return nil, err
			}
		}
	}
	return stack, nil
}

func (a *Assembly) addTemplate(data []byte, stack *Stack) (err error) {
	// The CDK writes {} for a stack with nothing in it.
	if stack.Name == "" || strings.TrimSpace(string(data[:min(len(data), 8)])) != "{}" {
		if stack.template, err = decode(data); err != nil {
			return err
		}
	}
	bodies := asObject(stack.template["Resources"])
	stack.Bytes, stack.byID = len(data), make(map[string]*resource, len(bodies))
	for _, id := range slices.Sorted(maps.Keys(bodies)) {
		body := asObject(bodies[id])
		r := &resource{stack: stack, id: id, kind: asString(body["Type"]), body: body, properties: asObject(body["Properties"])}
		stack.resources, stack.byID[id] = append(stack.resources, r), r
	}
	a.Stacks = append(a.Stacks, stack)
	return nil
}

// localAsset finds the file or folder behind a resource's reference to an asset:
// by the CDK's metadata, by the hash in its S3 key, or as a plain local path.
func (r *resource) localAsset(reference any, wantDir bool) (path string, ok bool) {
	text := (&evaluator{}).evaluate(&Stack{}, reference).String()
	hash, _, _ := strings.Cut(text[strings.LastIndexByte(text, '/')+1:], ".")
	for _, candidate := range []string{asString(asObject(r.body["Metadata"])["aws:asset:path"]), r.stack.assets[hash], text} {
		if path = candidate; !filepath.IsAbs(path) {
			path = filepath.Join(r.stack.dir, path)
		}
		if info, err := os.Stat(path); candidate != "" && r.stack.dir != "" && err == nil && ((wantDir && info.IsDir()) || (!wantDir && info.Mode().IsRegular())) {
			return path, true
		}
	}
	return "", false
}
