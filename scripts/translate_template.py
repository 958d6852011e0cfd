"""Prints template.yaml as CloudFormation would deploy it, in JSON.

SAM's own translator expands the serverless resources. Conditions and references are then
resolved, with a resource's logical ID standing for its name.
Usage: .peers/sam/bin/python translate_template.py [PARAMETER=VALUE...]
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import boto3
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

REGION, ACCOUNT = "us-east-1", "123456789012"
NO_VALUE = object()
PSEUDO = {
    "AWS::AccountId": ACCOUNT,
    "AWS::NoValue": NO_VALUE,
    "AWS::Partition": "aws",
    "AWS::Region": REGION,
    "AWS::StackId": f"arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/kindling/id",
    "AWS::StackName": "kindling",
    "AWS::URLSuffix": "amazonaws.com",
}
ARNS = {
    "AWS::DynamoDB::Table": "arn:aws:dynamodb:{where}:table/{name}",
    "AWS::Logs::LogGroup": "arn:aws:logs:{where}:log-group:{name}:*",
    "AWS::S3::Bucket": "arn:aws:s3:::{name}",
    "AWS::SecretsManager::Secret": "arn:aws:secretsmanager:{where}:secret:{name}-AbCdEf",
}


class Resolver:
    """Evaluates intrinsic functions, and fails on a reference to what is not deployed."""

    def __init__(self, template: dict[str, Any], parameters: dict[str, str]) -> None:
        self.template = template
        self.values = PSEUDO | parameters

    def holds(self, condition: str | None) -> bool:
        return condition is None or bool(self.resolve(self.template["Conditions"][condition]))

    def deployed(self, section: str) -> dict[str, Any]:
        return {name: item for name, item in self.template[section].items() if self.holds(item.get("Condition"))}

    def kind(self, name: str) -> str:
        resource = self.template["Resources"][name]
        if not self.holds(resource.get("Condition")):
            sys.exit(f"the template refers to {name}, which these parameters do not deploy")
        return str(resource["Type"])

    def ref(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        return self.attribute(name, "Arn") if self.kind(name) == "AWS::SecretsManager::Secret" else name

    def attribute(self, name: str, attribute: str) -> str:
        kind = self.kind(name)
        if attribute == "Arn" and kind in ARNS:
            return ARNS[kind].format(where=f"{REGION}:{ACCOUNT}", name=name)
        return f"{name}.{attribute}"

    def substitute(self, text: str, variables: dict[str, Any]) -> str:
        def value(match: re.Match[str]) -> str:
            name = match[1]
            if name in variables:
                return str(self.resolve(variables[name]))
            return str(self.attribute(*name.split(".", 1)) if "." in name else self.ref(name))

        return re.sub(r"\$\{([^!}][^}]*)\}", value, text).replace("${!", "${")

    def resolve(self, node: Any) -> Any:
        if isinstance(node, list):
            return [item for item in map(self.resolve, node) if item is not NO_VALUE]
        if not isinstance(node, dict):
            return node
        match list(node.items()):
            case [("Ref", name)]:
                return self.ref(name)
            case [("Condition", str(name))]:
                return self.holds(name)
            case [("Fn::GetAtt", [name, attribute])]:
                return self.attribute(name, attribute)
            case [("Fn::Sub", str(text))]:
                return self.substitute(text, {})
            case [("Fn::Sub", [text, variables])]:
                return self.substitute(text, variables)
            case [("Fn::Join", [separator, parts])]:
                return separator.join(self.resolve(parts))
            case [("Fn::Split", [separator, text])]:
                return self.resolve(text).split(separator)
            case [("Fn::Select", [index, parts])]:
                return self.resolve(parts)[index]
            case [("Fn::If", [condition, then, otherwise])]:
                return self.resolve(then if self.holds(condition) else otherwise)
            case [("Fn::Equals", [left, right])]:
                return str(self.resolve(left)) == str(self.resolve(right))
            case [("Fn::Not", [operand])]:
                return not self.resolve(operand)
            case [("Fn::And", operands)]:
                return all(self.resolve(operands))
            case [("Fn::Or", operands)]:
                return any(self.resolve(operands))
            case [(function, _)] if function.startswith("Fn::"):
                sys.exit(f"{__file__} cannot evaluate {function}: add a case for it")
        return {key: value for key, raw in node.items() if (value := self.resolve(raw)) is not NO_VALUE}


def translate(overrides: dict[str, str]) -> dict[str, Any]:
    source = yaml_parse((Path(__file__).parent.parent / "template.yaml").read_text())
    parameters = {name: str(parameter["Default"]) for name, parameter in source["Parameters"].items()}
    if unknown := overrides.keys() - parameters.keys():
        sys.exit(f"the template has no parameter {', '.join(unknown)}")
    parameters |= overrides
    for resource in source["Resources"].values():
        if resource["Type"] == "AWS::Serverless::Function":
            resource["Properties"]["CodeUri"] = "s3://packaged/code"  # as sam deploy leaves it
    translator = Translator({}, Parser(), boto_session=boto3.Session(region_name=REGION))
    resolver = Resolver(translator.translate(source, parameters), parameters)
    return {section: resolver.resolve(resolver.deployed(section)) for section in ("Resources", "Outputs")}


if __name__ == "__main__":
    json.dump(translate(dict(argument.split("=", 1) for argument in sys.argv[1:])), sys.stdout, indent=1)
