package main

import (
	"bytes"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// This file edits YAML as nodes, which keeps the template's order, comments and CloudFormation tags.

func scalarNode(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

// indexOfKey returns where the key is in a mapping's Content, or -1. Keys and values alternate there.
func indexOfKey(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// lookUp follows keys through mappings. It returns a zero node if one is missing.
func lookUp(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		i := indexOfKey(node, key)
		if i < 0 {
			return &yaml.Node{}
		}
		node = node.Content[i+1]
	}
	return node
}

func removeKey(mapping *yaml.Node, key string) {
	if i := indexOfKey(mapping, key); i >= 0 {
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
	}
}

// setKey puts the key last in a mapping. It leaves any other node alone, such as the zero node of lookUp.
func setKey(mapping *yaml.Node, key string, value *yaml.Node) {
	removeKey(mapping, key)
	if mapping.Kind == yaml.MappingNode {
		mapping.Content = append(mapping.Content, scalarNode(key), value)
	}
}

func encodeYAML(document *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encodeErr := encoder.Encode(document)
	closeErr := encoder.Close()
	return out.Bytes(), errors.Join(encodeErr, closeErr)
}
