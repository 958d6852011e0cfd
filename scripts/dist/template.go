package main

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func functionZipName(function, architecture string) string {
	return function + "_" + architecture + ".zip"
}

// templateForZips rewrites the SAM template to take its code from zips of one architecture. It also
// returns the functions, by their folders under functions/.
func templateForZips(source []byte, architecture string) (template []byte, functions []string, err error) {
	var document yaml.Node
	if err := yaml.Unmarshal(source, &document); err != nil {
		return nil, nil, err
	}
	if len(document.Content) == 0 {
		return nil, nil, errors.New("it is empty")
	}
	root := document.Content[0]

	parameter := lookUp(root, "Parameters", "Architecture")
	pinArchitecture(parameter, architecture)
	functions = pointFunctionsAtZips(root, architecture)
	if parameter.IsZero() || len(functions) == 0 {
		return nil, nil, errors.New("it needs an Architecture parameter and a function")
	}
	template, err = encodeYAML(&document)
	return template, functions, err
}

// pinArchitecture leaves the parameter only one allowed value, because the zips run on no other.
func pinArchitecture(parameter *yaml.Node, architecture string) {
	allowed := &yaml.Node{
		Kind:    yaml.SequenceNode,
		Style:   yaml.FlowStyle,
		Content: []*yaml.Node{scalarNode(architecture)},
	}
	setKey(parameter, "Default", scalarNode(architecture))
	setKey(parameter, "AllowedValues", allowed)
	setKey(parameter, "Description", scalarNode("The processor that this template's zips were built for."))
}

// pointFunctionsAtZips sets each function's code to its zip, and returns the functions' folder names.
func pointFunctionsAtZips(root *yaml.Node, architecture string) []string {
	removeKey(lookUp(root, "Globals", "Function"), "CodeUri")
	var functions []string
	for nameAndResource := range slices.Chunk(lookUp(root, "Resources").Content, 2) {
		name := strings.ToLower(nameAndResource[0].Value)
		resource := nameAndResource[1]
		if lookUp(resource, "Type").Value != "AWS::Serverless::Function" {
			continue
		}
		functions = append(functions, name)
		removeKey(resource, "Metadata") // It tells SAM how to build the function, which is built already.
		setKey(lookUp(resource, "Properties"), "CodeUri", scalarNode(functionZipName(name, architecture)))
	}
	return functions
}
