package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"kindling/api"
	"kindling/client"
)

// These examples run against a real `kindling serve`, which TestMain starts and names in the environment.

func connect() *client.Client {
	kindling, err := client.New(client.Config{
		Endpoint: os.Getenv("KINDLING_ENDPOINT"),
		Token:    os.Getenv("KINDLING_ADMIN_TOKEN"),
	})
	if err != nil {
		log.Fatal(err)
	}
	return kindling
}

func Example() {
	kindling, err := client.New(client.Config{
		Endpoint: os.Getenv("KINDLING_ENDPOINT"),
		Token:    os.Getenv("KINDLING_ADMIN_TOKEN"),
		RetryFor: 10 * time.Second,
	})
	if err != nil {
		log.Fatal(err)
	}
	created, err := kindling.CreateMachine(context.Background(), "web-1", api.CreateMachineRequest{
		Config: []byte("#cloud-config\nhostname: web-1\n"),
		TTL:    api.Duration(2 * time.Hour),
	})
	if err != nil {
		log.Fatal(err)
	}
	// created.Pointer goes into the machine's user data.
	fmt.Println(created.Machine.Name, created.Machine.Format, created.Machine.State, created.Machine.PointerWorks())
	// Output: web-1 cloud-init pending true
}

func Example_problems() {
	kindling := connect()
	_, err := kindling.CreateMachine(context.Background(), "web-2", api.CreateMachineRequest{
		Config: []byte("#cloud-config\nhostname: web-2\n"),
		TTL:    api.Duration(365 * 24 * time.Hour),
	})
	var problem *api.Problem
	if errors.As(err, &problem) {
		fmt.Println(problem.Status, problem.Reason(), problem.Detail)
	}

	_, err = kindling.Machine(context.Background(), "web-2")
	fmt.Println(api.ReasonOf(err) == api.ReasonNotFound)
	// Output:
	// 400 invalid-request `ttl` must be from 1s to 30d
	// true
}

func ExampleClient_Machines() {
	ctx, kindling := context.Background(), connect()
	req := api.CreateMachineRequest{Config: []byte("#cloud-config\n{}\n"), Options: api.Options{Cluster: "etcd"}}
	for _, name := range []string{"etcd-1", "etcd-2"} {
		if _, err := kindling.CreateMachine(ctx, name, req); err != nil {
			log.Fatal(err)
		}
	}

	for machine, err := range kindling.Machines(ctx, api.MachineFilter{Cluster: "etcd"}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(machine.Name, machine.State)
	}
	// Unordered output:
	// etcd-1 pending
	// etcd-2 pending
}

func ExampleClient_ApplyFleet() {
	ctx, kindling := context.Background(), connect()
	req := api.ApplyFleetRequest{Config: []byte("#cloud-config\npackages: [nginx]\n"), Limit: 50}
	req.Approve = true
	first, err := kindling.ApplyFleet(ctx, "workers", req)
	if err != nil {
		log.Fatal(err)
	}

	req.Config = []byte("#cloud-config\npackages: [nginx, jq]\n")
	second, err := kindling.ApplyFleet(ctx, "workers", req)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("a new revision:", second.Revision > first.Revision)
	fmt.Println("the same user data:", second.Pointer == first.Pointer)
	// Output:
	// a new revision: true
	// the same user data: true
}
