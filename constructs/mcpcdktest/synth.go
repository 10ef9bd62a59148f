package mcpcdktest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/cfn"
	"github.com/mcpfamily/mcpfamily/internal/textfile"
)

// synthesize returns a stack's masked template.
func synthesize(stack awscdk.Stack) (template []byte, err error) {
	if value := reflect.ValueOf(stack); !value.IsValid() || (value.Kind() == reflect.Pointer && value.IsNil()) {
		return nil, errors.New("stack is nil; pass the stack under test")
	}
	defer func() {
		if cause := recover(); cause != nil {
			message, _, _ := strings.Cut(fmt.Sprint(cause), "\n    at ")
			err = fmt.Errorf("the stack does not synthesize: %s", message)
		}
	}()
	// This synthesizes the app, and also refuses dependency cycles in the template.
	assertions.Template_FromStack(stack, nil)
	dir := *awscdk.Stage_Of(stack).Outdir()
	if template, err = textfile.Read(filepath.Join(dir, *stack.TemplateFile())); err != nil {
		return nil, err
	}
	hashes, err := assetHashes(dir)
	if err != nil {
		return nil, err
	}
	return mask(template, hashes)
}

// assetHashes asks the assembly, so that a user's own SHA-256 is not mistaken for one.
func assetHashes(dir string) (map[string]bool, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	hashes := map[string]bool{}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".assets.json") {
			continue
		}
		assets, err := cfn.Assets(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		for hash := range assets {
			hashes[hash] = true
		}
	}
	return hashes, nil
}

func apisOf(template []byte) ([]*apimodel.API, error) {
	assembly, err := cfn.Read(bytes.NewReader(template))
	if err != nil {
		return nil, err
	}
	return assembly.APIs(), nil
}
