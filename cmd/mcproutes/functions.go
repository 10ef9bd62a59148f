package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/deployenv"
	"github.com/mcpfamily/mcpfamily/internal/gateway"
	"github.com/mcpfamily/mcpfamily/internal/locallambda"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// startFunctions makes a pool for each of an API's functions that has a bootstrap.
// Calling stop ends their processes and removes what was built.
func (s *streams) startFunctions(ctx context.Context, api *apimodel.API, origin string, options *serveOptions) (
	functions map[*apimodel.Function]gateway.Invoker, stop func(), err error,
) {
	lambdas := lambdasOf(api)
	overrides, err := readEnvFlags(options.env)
	if err != nil {
		return nil, nil, err
	}
	bootstraps, err := chooseBootstraps(lambdas, options.bootstraps)
	if err != nil {
		return nil, nil, err
	}
	buildDir, err := os.MkdirTemp("", "mcproutes")
	if err != nil {
		return nil, nil, err
	}
	var pools []*locallambda.Pool
	stop = func() {
		for _, pool := range pools {
			pool.Close()
		}
		_ = os.RemoveAll(buildDir) // at worst the system clears it later
	}
	functions = map[*apimodel.Function]gateway.Invoker{}
	for _, lambda := range lambdas {
		f := lambda.Function
		if bootstraps[f] == "" {
			continue
		}
		local := locallambda.Function{Name: f.Name, Timeout: f.Timeout, MemoryMB: f.MemoryMB, Output: s.stderr}
		if local.Bootstrap, err = locallambda.ForThisMachine(ctx, bootstraps[f], buildDir); err == nil {
			local.Dir, err = filepath.Abs(f.CodeDir)
		}
		if err != nil {
			stop()
			return nil, nil, fmt.Errorf("the bootstrap of %s cannot be run; "+
				"build one for this machine and give it with --bootstrap\n%w", f.Name, err)
		}
		supplied := map[string]string{}
		if err := supplyBrokerState(api, lambda, buildDir, supplied); err != nil {
			stop()
			return nil, nil, err
		}
		if prefix := lambda.EnvironmentPrefix; f.Environment[prefix+deployenv.QuotaTable] != "" {
			supplied[prefix+deployenv.QuotaLocalDir], supplied[prefix+deployenv.QuotaTable] = buildDir, ""
		}
		maps.Copy(supplied, overrides)
		local.Environment = s.localEnvironment(api, lambda, origin, supplied)
		pools = append(pools, locallambda.NewPool(local))
		functions[f] = pools[len(pools)-1]
	}
	return functions, stop, nil
}

// supplyBrokerState stands in for a broker's table and secret with a folder, which all
// the functions' processes share. It lasts as long as serve does.
func supplyBrokerState(api *apimodel.API, lambda *apimodel.Lambda, dir string, variables map[string]string) error {
	if !slices.ContainsFunc(api.Routes, func(r *apimodel.Route) bool { return r.Role == mcproutes.RoleCallback }) {
		return nil
	}
	prefix := lambda.EnvironmentPrefix
	variables[prefix+deployenv.BrokerLocalDir] = dir
	variables[prefix+deployenv.BrokerTable], variables[prefix+deployenv.BrokerKeys] = "", ""
	// No function has started yet, so a later one's key may replace an earlier one's.
	return os.WriteFile(filepath.Join(dir, deployenv.BrokerLocalKeyFile), []byte(rand.Text()+rand.Text()), 0o600)
}

// lambdasOf returns one integration for each of an API's functions.
func lambdasOf(api *apimodel.API) (lambdas []*apimodel.Lambda) {
	seen := map[*apimodel.Function]bool{}
	for _, route := range api.Routes {
		if route.Lambda != nil && !seen[route.Lambda.Function] {
			seen[route.Lambda.Function], lambdas = true, append(lambdas, route.Lambda)
		}
	}
	return lambdas
}

func readEnvFlags(flags []string) (map[string]string, error) {
	variables := map[string]string{}
	for _, flag := range flags {
		name, value, set := strings.Cut(flag, "=")
		if !set {
			value, set = os.LookupEnv(name)
		}
		if !set || name == "" {
			return nil, fmt.Errorf("--env has the name %q; give NAME=VALUE, or the name of a variable that this shell exports",
				name)
		}
		variables[name] = value
	}
	return variables, nil
}

func chooseBootstraps(lambdas []*apimodel.Lambda, flags []string) (map[*apimodel.Function]string, error) {
	bootstraps := map[*apimodel.Function]string{}
	var names []string
	for _, lambda := range lambdas {
		f := lambda.Function
		names = append(names, f.Name)
		path := filepath.Join(f.CodeDir, "bootstrap")
		if _, err := os.Stat(path); err == nil && f.CodeDir != "" {
			bootstraps[f] = path
		}
	}
	for _, flag := range flags {
		name, file, _ := strings.Cut(flag, "=")
		switch i := slices.Index(names, name); {
		case i >= 0 && file != "":
			bootstraps[lambdas[i].Function] = file
		case len(lambdas) == 1 && flag != "":
			bootstraps[lambdas[0].Function] = flag
		default:
			return nil, fmt.Errorf("--bootstrap is %q; give FUNCTION=FILE, with one of the API's functions: %q", flag, names)
		}
	}
	return bootstraps, nil
}

// localEnvironment is a function's environment with the API's address made local.
// A variable that only a deployment could fill is left unset, not half filled.
func (s *streams) localEnvironment(
	api *apimodel.API, lambda *apimodel.Lambda, origin string, overrides map[string]string,
) map[string]string {
	f, prefix := lambda.Function, lambda.EnvironmentPrefix
	variables := map[string]string{}
	for name, value := range f.Environment {
		variables[name] = strings.ReplaceAll(value, "${"+api.ID+".ApiEndpoint}", origin)
	}
	if _, told := f.Environment[prefix+deployenv.Family]; told {
		base := origin + api.Mounts()[0].Prefix
		endpoint, deployed := f.Environment[prefix+deployenv.Endpoint], f.Environment[prefix+deployenv.BaseURL]
		if pattern, ok := strings.CutPrefix(endpoint, deployed); ok && pattern != "" {
			variables[prefix+deployenv.Endpoint] = base + pattern
		}
		variables[prefix+deployenv.BaseURL] = base
	}
	for _, name := range f.UnresolvedVariables {
		if _, given := overrides[name]; !given && strings.Contains(variables[name], "${") {
			s.tell("%s runs without %s, which only a deployment knows (%s); set it with --env", f.Name, name, variables[name])
			delete(variables, name)
		}
	}
	maps.Copy(variables, overrides)
	return variables
}
