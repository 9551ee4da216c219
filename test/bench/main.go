//go:build linux

// Command bench measures the real bootstrap programs as separate processes,
// beside a bare Go handler and a Python one. Run it from the repository's root.
package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const folder = ".build/bench"

func main() {
	aws := newStandIn()
	defer aws.Close()
	thunderbit, extentAPI, worker := build("ThunderbitFunction", "thunderbit"), build("ExtentApiFunction", "extentapi"), build("WorkerFunction", "worker")
	receivers := []program{thunderbit, extentAPI, build("ThunderbitFunction", "../test/bench/floor")}
	if python, err := installPython(); err != nil {
		fmt.Println("The Python handler is skipped:", err)
	} else {
		receivers = append(receivers, python)
	}
	_, cpu, _ := strings.Cut(string(must(os.ReadFile("/proc/cpuinfo"))), "model name\t: ")
	cpu, _, _ = strings.Cut(cpu, "\n")
	fmt.Printf("%s, %d cores, %s\n\n", cmp.Or(cpu, runtime.GOARCH), runtime.NumCPU(), runtime.Version())

	targets := slices.Concat(compareReceivers(aws, receivers), measureLargeDelivery(aws, extentAPI), measureWorker(aws, worker))
	fmt.Println()
	for _, t := range targets {
		fmt.Printf("%-6s  %s: %.3g, and the target is at most %g\n", map[bool]string{true: "met", false: "MISSED"}[t.got <= t.most], t.name, t.got, t.most)
	}
}

type target struct {
	name      string
	got, most float64
}

// build makes a program as sam build would.
func build(function, source string) program {
	name, architecture := filepath.Base(source), strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1)
	check(run("make", "-f", "functions/build/"+architecture+"/Makefile", "build-bench", "PROGRAM="+source, "ARTIFACTS_DIR="+folder+"/"+name))
	return program{name, function, []string{folder + "/" + name + "/bootstrap"}}
}

func installPython() (program, error) {
	const python = folder + "/venv/bin/python"
	err := run("python3", "-m", "venv", folder+"/venv")
	if err == nil {
		err = run(python, "-m", "pip", "install", "-r", "test/bench/python/requirements.txt")
	}
	return program{"python", "ThunderbitFunction", []string{python, "-m", "awslambdaric", "handler.handle"}}, err
}

func run(command ...string) error {
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command[0], err, out)
	}
	return nil
}

func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

// A measurement that meets an error is worthless, so any error ends the run.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
