openapi: 3.0.3
info:
  title: Kindling
  version: "1"
  description: >-
    Kindling gives a machine its first-boot config, and then destroys the stored copy. Operators call the routes under
    /v1/admin, and machines call the rest. Later releases may add routes, fields, event types and problem types, and
    will remove or change none. api.md has examples, and the glossary in design.md defines the terms.
security: [{iam: []}, {adminToken: []}]

paths:
  /v1/boot:
    get:
      summary: Fetch a machine's bundle, or trade a fleet's token for a ticket
      parameters:
        - {name: hwid, in: query, description: "A hardware ID, which the record keeps. With a fleet's token, the machine's name is derived from it. With a single machine's token, a malformed one is ignored.", schema: {type: string, maxLength: 128}}
      security: [{token: []}, {tokenInQuery: []}]
      responses:
        "200":
          description: >-
            The answer to a fleet's token. It is a second pointer, which holds a ticket. Follow it.
            A client whose User-Agent begins `Cloud-Init/` also gets a 200 in place of each 400, 401 and 410 below,
            with a shell script that prints the reason and exits 1.
          content: {text/plain: {schema: {type: string, minLength: 1}}}
        "400": {$ref: "#/components/responses/Problem"}
        "302":
          description: >-
            Download the bundle from Location, which works for 60 seconds. For a raw fleet's token, Location is this
            route with a ticket as its `token`, which redirects again. A ticket in the query counts before any header.
          headers:
            Location: {required: true, schema: {type: string}}
        "401": {$ref: "#/components/responses/Problem"}
        "410": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/challenge:
    post:
      summary: Ask what a machine with a trust must send as the proof of its check-in or its refresh. This spends nothing
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/AskChallenge"}}}
      responses:
        "200":
          description: The challenge.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Challenge"}}
            text/plain: {schema: {$ref: "#/components/schemas/Lines"}}
        4XX: {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/checkin:
    post:
      summary: Check in, which spends the token, binds the machine key and purges the bundle
      security: []
      requestBody: &checkin
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Checkin"}}}
      responses: &checkedIn
        "200":
          description: The machine is checked in, by this request or by an earlier one with the same machine key.
          content:
            application/json: {schema: {$ref: "#/components/schemas/CheckedIn"}}
            text/plain: {schema: {$ref: "#/components/schemas/Lines"}}
        4XX: {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/checkin/aws:
    post:
      summary: Check in with an EC2 instance's signature, which latches the instance to the machine
      security: [{iam: []}]
      requestBody: *checkin
      responses: *checkedIn
  /v1/attestation-key:
    put:
      summary: Bind a TPM's attestation key, before the check-in or after it
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/BindKey"}}}
      responses:
        <<: &failures
          4XX: {$ref: "#/components/responses/Problem"}
          "503": {$ref: "#/components/responses/Unavailable"}
        "200":
          description: The key is bound to the machine, by this request or an earlier one.
          content:
            application/json: {schema: {$ref: "#/components/schemas/AttestationKey"}}
            text/plain: {schema: {$ref: "#/components/schemas/Lines"}}
  /v1/status:
    put:
      summary: Replace the machine's own reported status
      security: [{machineKey: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
      responses:
        <<: *failures
        "200":
          description: The status as it is stored.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Reported"}}
            text/plain: {schema: {$ref: "#/components/schemas/Lines"}}
  /v1/refresh:
    post:
      summary: Get the secret files whose secrets have been rotated
      security: []
      requestBody: &refresh
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Refresh"}}}
      responses: &refreshed
        <<: *failures
        "200":
          description: Every file whose secret has another version than the machine's. There may be none.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Refreshed"}}
            text/plain: {schema: {$ref: "#/components/schemas/Lines"}}
  /v1/refresh/aws:
    post:
      summary: Refresh with the signature of the EC2 instance that checked in
      security: [{iam: []}]
      requestBody: *refresh
      responses: *refreshed
  /v1/directory:
    get:
      summary: Read the directory of the machine's cluster, a page at a time, in order of name
      security: [{machineKey: []}]
      parameters:
        - {$ref: "#/components/parameters/Cursor"}
        - {$ref: "#/components/parameters/DirectoryLimit"}
        - {name: tag, in: query, description: The `tag` of the copy that the machine holds. It counts only with no cursor., schema: {type: string}}
      responses: &directory
        <<: *failures
        "200":
          description: One page. More follow if it has `next`, even if it is empty.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Directory"}}
            text/plain: {schema: {$ref: "#/components/schemas/Lines"}}

  /v1/admin/machines:
    get:
      summary: List machines, a page at a time, in no particular order
      parameters:
        - {$ref: "#/components/parameters/Cursor"}
        - {$ref: "#/components/parameters/Limit"}
        - {name: state, in: query, explode: false, schema: {type: array, items: {$ref: "#/components/schemas/State"}}}
        - {name: fleet, in: query, schema: {$ref: "#/components/schemas/Name"}}
        - {name: since, in: query, description: Only machines created at or after this time., schema: {type: string, format: date-time}}
        - {name: cluster, in: query, schema: {type: string}}
        - {name: instanceId, in: query, schema: {type: string}}
        - {name: hwid, in: query, description: "A whole hardware ID, in upper or lower case.", schema: {type: string, maxLength: 128}}
        - name: outcome
          in: query
          description: The outcome that the machine reported, or `none` for a machine that has reported none.
          schema: {type: string, enum: [ok, failed, none]}
      responses:
        <<: *failures
        "200":
          description: One page. More follow if it has `next`, even if it is empty.
          content: {application/json: {schema: {$ref: "#/components/schemas/MachinePage"}}}
  /v1/admin/machines/{name}:
    parameters: &name [{name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}]
    put:
      summary: Create a machine
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CreateMachine"}}}
      responses:
        <<: *failures
        "201":
          description: Created.
          content: {application/json: {schema: {$ref: "#/components/schemas/CreatedMachine"}}}
        "200":
          description: The machine already exists with the same input. Its state says whether the pointer is spent.
          content: {application/json: {schema: {$ref: "#/components/schemas/CreatedMachine"}}}
    get:
      summary: Read a machine
      responses: &machine
        <<: *failures
        "200":
          description: The machine.
          content: {application/json: {schema: {$ref: "#/components/schemas/Machine"}}}
    delete:
      summary: Revoke and purge a machine, remove its record, and return it as it last was
      parameters:
        - {name: id, in: query, description: Answer 404 unless the machine has this ID., schema: {type: string}}
        - {name: state, in: query, description: Answer 409 unless the machine is in this state or is revoked., schema: {$ref: "#/components/schemas/State"}}
      responses: *machine
  /v1/admin/machines/{name}/pointer:
    parameters: *name
    post:
      summary: Read a machine's pointer, by giving the input that created it. This changes nothing, and ignores `replace`
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CreateMachine"}}}
      responses:
        <<: *failures
        "200":
          description: The machine was made from this input. Other input gets 409.
          content: {application/json: {schema: {$ref: "#/components/schemas/CreatedMachine"}}}
  /v1/admin/machines/{name}/revoke:
    parameters: *name
    post:
      summary: Stop a machine's pointer and machine key from working, and purge its bundle
      responses: *machine
  /v1/admin/machines/{name}/receipt:
    parameters: *name
    get:
      summary: Read a machine's receipt, which checks now whether its bundle is still stored
      responses:
        <<: *failures
        "200":
          description: The receipt.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
  /v1/admin/machines/{name}/approve:
    parameters: *name
    post:
      summary: Register an unapproved machine
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, properties: {keyFingerprint: {type: string, minLength: 1, description: "If given, it must be the fingerprint of the machine key."}}}
      responses: *machine
  /v1/admin/machines/{name}/instances:
    parameters: *name
    delete:
      summary: Open the latches of deleted machines of this name, so that their instances can check in again
      responses:
        <<: *failures
        "200":
          description: The instances that may check in again.
          content:
            application/json:
              schema: {type: object, required: [instances], properties: {instances: {$ref: "#/components/schemas/Strings"}}}

  /v1/admin/clusters/{name}:
    parameters: *name
    put:
      summary: Set a cluster's CA fingerprint
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [caFingerprint], properties: {caFingerprint: {type: string, maxLength: 200, description: An empty string clears the fingerprint.}}}
      responses:
        <<: *failures
        "200":
          description: The cluster.
          content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}
  /v1/admin/clusters/{name}/directory:
    parameters: *name
    get:
      summary: Read a cluster's directory, a page at a time, in order of name
      parameters: [{$ref: "#/components/parameters/Cursor"}, {$ref: "#/components/parameters/DirectoryLimit"}]
      responses: *directory

  /v1/admin/fleets:
    get:
      summary: List fleets, a page at a time, in no particular order
      parameters: &page [{$ref: "#/components/parameters/Cursor"}, {$ref: "#/components/parameters/Limit"}]
      responses:
        <<: *failures
        "200":
          description: One page. More follow if it has `next`, even if it is empty.
          content: {application/json: {schema: {$ref: "#/components/schemas/FleetPage"}}}
  /v1/admin/fleets/{name}:
    parameters: *name
    put:
      summary: Create a fleet or bring it up to date
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ApplyFleet"}}}
      responses:
        <<: &fleetPointer
          <<: *failures
          "200":
            description: The fleet and its pointer.
            content: {application/json: {schema: {$ref: "#/components/schemas/FleetPointer"}}}
        "201":
          description: Created.
          content: {application/json: {schema: {$ref: "#/components/schemas/FleetPointer"}}}
    get:
      summary: Read a fleet, with its activity
      parameters:
        - {name: secrets, in: query, description: "Adds `activity.secrets`, at the cost of one look-up for each secret.", schema: {type: string, enum: ["true"]}}
        - {$ref: "#/components/parameters/Stint"}
      responses: &fleet
        <<: *failures
        "202": {$ref: "#/components/responses/Unfinished"}
        "200":
          description: The fleet.
          content: {application/json: {schema: {$ref: "#/components/schemas/Fleet"}}}
    delete:
      summary: Revoke a fleet, remove its record, and return it as it last was
      parameters:
        - {name: id, in: query, description: Answer 404 unless the fleet has this ID., schema: {type: string}}
        - {$ref: "#/components/parameters/Stint"}
      responses: *fleet
  /v1/admin/fleets/{name}/pointer:
    parameters: *name
    post:
      summary: Read a fleet's pointer. This changes nothing, and is a POST so that viewers cannot call it
      responses: *fleetPointer
  /v1/admin/fleets/{name}/rotate:
    parameters: *name
    post:
      summary: Make a new pointer for a fleet. The old ones work until `grace` has passed
      parameters: &stint [{$ref: "#/components/parameters/Stint"}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [grace], properties: {grace: {$ref: "#/components/schemas/Duration"}}}
      responses:
        <<: *fleetPointer
        "202": {$ref: "#/components/responses/Unfinished"}
  /v1/admin/fleets/{name}/revoke:
    parameters: *name
    post:
      summary: End a fleet's pointers, purge its config, and revoke its machines that have not checked in
      parameters: *stint
      responses: *fleet

  /v1/admin/trusts:
    get:
      summary: List trusts, at most 12 in a page, in no particular order
      parameters: *page
      responses:
        <<: *failures
        "200":
          description: One page. More follow if it has `next`, even if it is empty.
          content: {application/json: {schema: {$ref: "#/components/schemas/TrustPage"}}}
  /v1/admin/trusts/{name}:
    parameters: *name
    put:
      summary: Create a trust or replace its rule, which counts from the next check-in
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TrustRule"}}}
      responses:
        <<: *failures
        "201":
          description: Created.
          content: {application/json: {schema: {$ref: "#/components/schemas/TrustSet"}}}
        "200":
          description: The trust existed, and now has this rule.
          content: {application/json: {schema: {$ref: "#/components/schemas/TrustSet"}}}
    get:
      summary: Read a trust
      responses: &trust
        <<: *failures
        "200":
          description: The trust.
          content: {application/json: {schema: {$ref: "#/components/schemas/Trust"}}}
    delete:
      summary: Remove a trust, unless a fleet or a waiting machine needs it, and return it as it last was
      parameters: *stint
      responses:
        <<: *trust
        "202": {$ref: "#/components/responses/Unfinished"}

  /v1/admin/latches:
    get:
      summary: List latches, a page at a time, in no particular order
      parameters: *page
      responses:
        <<: *failures
        "200":
          description: One page. More follow if it has `next`, even if it is empty.
          content: {application/json: {schema: {$ref: "#/components/schemas/LatchPage"}}}
  /v1/admin/latches/open:
    post:
      summary: Open one instance's latch, unless its machine has a record, so that it can check in again
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/OpenLatch"}}}
      responses:
        <<: *failures
        "200":
          description: The latch as it last was.
          content: {application/json: {schema: {$ref: "#/components/schemas/Latch"}}}

  /v1/admin/audit:
    get:
      summary: List the audit trail, a page at a time, oldest first. An entry must match every filter
      parameters:
        - {name: cursor, in: query, description: "The `next` of the page before, with the same filters.", schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200}}
        - {name: secret, in: query, description: "Only releases of the secret with this name, with its placeholders filled in.", schema: {type: string}}
        - {name: machine, in: query, description: Only entries of the machines that had this name., schema: {$ref: "#/components/schemas/Name"}}
        - {name: fleet, in: query, description: Only entries of this fleet and of its machines., schema: {$ref: "#/components/schemas/Name"}}
        - {name: since, in: query, description: Only entries at or after this time., schema: {type: string, format: date-time}}
        - {name: until, in: query, description: Only entries before this time., schema: {type: string, format: date-time}}
      responses:
        <<: *failures
        "200":
          description: One page. More follow if it has `next`, even if it is empty.
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}

  /v1/admin/keys:
    get:
      summary: List the signing keys
      responses: &keys
        <<: *failures
        "200":
          description: The signing keys in the key ring, oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Keys"}}}
    post:
      summary: Add a signing key
      responses: *keys
  /v1/admin/keys/{name}:
    parameters: *name
    delete:
      summary: Retire the signing key with this ID, unless a machine or a fleet still needs it
      parameters: *stint
      responses:
        <<: *keys
        "202": {$ref: "#/components/responses/Unfinished"}

  /v1/admin/tokens:
    get:
      summary: List the named tokens, in no particular order. Only `kindling serve` has the routes of tokens
      security: &serveOnly [{adminToken: []}]
      parameters: *page
      responses:
        <<: *failures
        "200":
          description: One page. More follow if it has `next`, even if it is empty.
          content: {application/json: {schema: {$ref: "#/components/schemas/TokenPage"}}}
  /v1/admin/tokens/{name}:
    parameters: *name
    put:
      summary: Create a named token. It needs the admin token itself, and a name that is taken gets a 409
      security: *serveOnly
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [role], properties: {role: {$ref: "#/components/schemas/Role"}}}
      responses:
        <<: *failures
        "201":
          description: Created. No other answer has `token`.
          content: {application/json: {schema: {$ref: "#/components/schemas/NamedToken"}}}
    delete:
      summary: Revoke a named token, and return it as it last was. It needs the admin token itself
      security: *serveOnly
      responses:
        <<: *failures
        "200":
          description: Revoked.
          content: {application/json: {schema: {$ref: "#/components/schemas/NamedToken"}}}

  /v1/admin/doctor:
    post:
      summary: Run the service's own checks
      parameters: *stint
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, properties: {eventTimeout: {$ref: "#/components/schemas/Duration"}}}
      responses:
        <<: *failures
        "202": {$ref: "#/components/responses/Unfinished"}
        "200":
          description: The findings, good and bad.
          content: {application/json: {schema: {$ref: "#/components/schemas/Diagnosis"}}}
  /v1/admin/reconcile:
    post:
      summary: Delete every stored bundle and revision that no record needs
      parameters: *stint
      responses:
        <<: *failures
        "202": {$ref: "#/components/responses/Unfinished"}
        "200":
          description: How many objects were deleted and kept.
          content: {application/json: {schema: {$ref: "#/components/schemas/Reconciled"}}}
  /v1/admin/discard:
    post:
      summary: Remove a record that cannot be read. Any other gets a 404
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Discard"}}}
      responses:
        <<: *failures
        "200":
          description: It is gone.
          content: {application/json: {schema: {$ref: "#/components/schemas/Discard"}}}

  /v1/admin/backup:
    post:
      summary: Read one page of a backup. This changes nothing, and is a POST so that viewers cannot call it
      parameters: [{$ref: "#/components/parameters/Cursor"}]
      responses:
        <<: *failures
        "200":
          description: One page. More follow if it has `next`, even if it is empty.
          content: {application/json: {schema: {$ref: "#/components/schemas/BackupPage"}}}
  /v1/admin/restore:
    post:
      summary: Store the records of a backup whose names are free, each in a form that grants nothing
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Restore"}}}
      responses:
        <<: *failures
        "200":
          description: What became of the records.
          content: {application/json: {schema: {$ref: "#/components/schemas/Restored"}}}
  /v1/admin/restore/finish:
    post:
      summary: Close what the audit trail shows to have ended since the backup, and accept the table as the bucket's own
      parameters: *stint
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/FinishRestore"}}}
      responses:
        <<: *failures
        "202": {$ref: "#/components/responses/Unfinished"}
        "200":
          description: What was closed.
          content: {application/json: {schema: {$ref: "#/components/schemas/RestoreFinished"}}}

components:
  securitySchemes:
    iam: {type: apiKey, in: header, name: Authorization, description: AWS Signature Version 4 for execute-api.}
    adminToken: {type: http, scheme: bearer, description: "The admin-token file of `kindling serve`, or a named token."}
    token: {type: http, scheme: bearer, description: The token in a pointer.}
    machineKey: {type: http, scheme: bearer, description: "The machine's name, a slash, and its machine key."}
    tokenInQuery: {type: apiKey, in: query, name: token}

  parameters:
    Cursor: {name: cursor, in: query, description: The value of `next` in the previous page., schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200}}
    DirectoryLimit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000}}
    Stint:
      name: Kindling-Cursor
      in: header
      description: "`first`, or the `Kindling-Next` of the answer before. It lets the work take several requests."
      schema: {type: string}

  responses:
    Unfinished:
      description: Only for a request with `Kindling-Cursor`. Repeat it. The body is that of a 200 for the part that is done, or empty.
      headers:
        Kindling-Next: {required: true, schema: {type: string}}
      content: {application/json: {schema: {type: object, additionalProperties: true}}}
    Problem:
      description: Refused. The same request will be refused again.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Unavailable:
      description: The service cannot answer now. Try again after Retry-After seconds.
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Name: {type: string, maxLength: 63, pattern: "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"}
    Duration: {type: string, description: "Numbers with the units d, h, m and s. Only `grace` may be zero.", example: 30m}
    Time: {type: string, format: date-time}
    TimeOrNull: {type: string, format: date-time, nullable: true}
    Strings: {type: array, items: {type: string}}
    Damaged: {type: array, items: {type: string}, description: The records that cannot be read.}
    Format: {type: string, enum: [ignition, cloud-init, raw]}
    State: {type: string, enum: [pending, booting, unapproved, registered, delivered, expired, revoked, terminated]}
    Lines:
      type: string
      description: |
        The answer as text, for the agent, which has no JSON parser. Ask for it with `Accept: text/plain`. Each line is
        a name, a space and a value, which may be empty. The last line is `end`, so that a client can tell a whole
        answer from one that was cut short. Later releases may add lines.

        - A check-in has `state`, `fingerprint`, `files` and `reason`, and two lines for each secret file that is
          released: `file base64:CONTENTS PATH` and `file-info VERSION MODE OWNER GROUP RELOAD PATH`, in which `-`
          stands for none. A piece of a sealed config is `sealed-digest`, `sealed-next` and `sealed base64:CONTENTS`.
        - A refresh has the same two lines for each file.
        - A challenge has `kind`, and those that apply of `futile`, `audience`, `command base64:COMMAND`, `prefix` and
          `credential base64:CONTENTS`.
        - An attestation key has `fingerprint`.
        - A status report has `refresh due` if a refresh would give the machine a file.
        - A directory has `ca`, `next`, and a `member NAME LAST_SEEN ADDRESSES KEY` for each member. The addresses are
          joined by commas, or are `-` if there are none. Then come a `hosts ADDRESS NAME` for each address and a
          `known_hosts NAME TYPE BASE64` for each SSH host key, whose values the agent copies into those two files.
    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string, pattern: "^urn:kindling:problem:[a-z-]+$"}
        title: {type: string}
        status: {type: integer}
        detail: {type: string, description: The cause and the fix. It names fields in backticks. Its wording may change.}
        repeatsLeftOut: {type: boolean, description: This is the last entry of its kind that the machine gets on this UTC day.}
        requestId: {type: string}

    AskChallenge:
      type: object
      required: [key]
      properties:
        secret: {type: string, description: "The check-in secret, for the proof of a check-in."}
        machine: {type: string, description: "The machine's name, in place of `secret`, for the proof of a refresh."}
        key: {type: string, pattern: "^[0-9a-f]{64}$", description: The machine key that the check-in is going to have or had.}
        endorsementKey: {type: string, format: byte, description: "For the kind `tpm`, in a second request: a TPM2B_PUBLIC or TPMT_PUBLIC."}
        objectName: {type: string, format: byte, description: "With `endorsementKey`: the TPM's name for a key that it has loaded."}
    Challenge:
      type: object
      required: [kind]
      properties:
        kind: {$ref: "#/components/schemas/TrustKind"}
        audience: {type: string, description: What a token must be made for. The token is the proof.}
        tokenCommand: {type: string}
        credential: {type: string, format: byte, description: A file for tpm2_activatecredential.}
        proofPrefix: {type: string, description: The proof is this followed by the text in `credential`.}
        futile: {type: string, description: "Why a check-in would get the machine nothing. One that cannot make its proof should stop trying, and one that can should still check in."}
    Checkin:
      type: object
      required: [secret]
      properties:
        secret: {type: string, description: "The bundle's check-in secret, or a raw machine's token."}
        key: {type: string, pattern: "^[0-9a-f]{64}$", description: The machine key. Only a machine with a raw config may leave it out.}
        status: {$ref: "#/components/schemas/Status"}
        proof: {type: string, description: The answer to a challenge. A machine with a trust sends one with every check-in.}
        sealedFrom: {type: integer, minimum: 0, description: "Asks for the sealed config from this byte on, in place of the secret files."}
    CheckedIn:
      type: object
      required: [name, id, state, purged]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        id: {type: string}
        state: {$ref: "#/components/schemas/State"}
        keyFingerprint: {type: string}
        purged: {type: boolean, description: False if the bundle could not be deleted yet. The sweep will try again.}
        fileState: {$ref: "#/components/schemas/FileState"}
        fileReason: {type: string}
        files:
          type: array
          description: The secret files, while they are released. Confirm them with `filesWritten` in a status report.
          items: {$ref: "#/components/schemas/ReleasedFile"}
        sealed:
          type: object
          description: At most 2 MiB of the sealed config, while it is released. `filesWritten` confirms it too.
          required: [contents, digest]
          properties:
            contents: {type: string, format: byte}
            next: {type: integer, description: The `sealedFrom` of the next piece. The last piece has none.}
            digest: {type: string, description: "The SHA-256 of the whole, in hex. If it changes between pieces, begin again."}
    ReleasedFile:
      type: object
      required: [path, contents]
      properties:
        path: {type: string}
        contents: {type: string, format: byte}
        version: {type: string, description: Names this value of the secret and tells nothing about it.}
        mode: {type: string, description: In octal.}
        owner: {type: string, description: Left out for root.}
        group: {type: string, description: Left out for root.}
        reload: {type: string, description: The systemd unit to reload after the file has changed.}
    SecretVersions:
      type: object
      additionalProperties: {type: string}
      description: By path, the version of each secret file that is on the machine's disk.
    Refresh:
      type: object
      required: [machine, key]
      properties:
        machine: {$ref: "#/components/schemas/Name"}
        key: {type: string, pattern: "^[0-9a-f]{64}$", description: The machine key.}
        proof: {type: string, description: "With a trust: the answer to a challenge that was asked for with `machine`."}
        secretVersions: {$ref: "#/components/schemas/SecretVersions"}
    Refreshed:
      type: object
      properties:
        files: {type: array, items: {$ref: "#/components/schemas/ReleasedFile"}}
    FileState: {type: string, enum: [owed, released, delivered, withheld]}
    SecretFile:
      type: object
      required: [path, secret]
      properties:
        path: {type: string, maxLength: 255}
        secret: {type: string, maxLength: 256, description: "It may hold `@@machine.name@@` and `@@machine.instance@@`."}
        owner: {type: string, maxLength: 64, description: A user's name or number. The default is root.}
        group: {type: string, maxLength: 64, description: A group's name or number. The default is root.}
        mode: {type: string, pattern: "^0?[0-7]{3}$", description: In octal. The default is 0600.}
        reload: {type: string, maxLength: 255, description: The systemd unit to reload after a refresh has replaced the file.}
        perMachine:
          type: boolean
          description: >-
            Whether `secret` holds placeholders. The service works that out for itself. Send it with them all the
            same, so that an older service refuses the request and does not take them literally.
    SecretFiles:
      type: object
      required: [list, state]
      properties:
        list: {type: array, items: {$ref: "#/components/schemas/SecretFile"}}
        filledNames:
          type: object
          additionalProperties: {type: string}
          description: By path, the name of each secret that has a placeholder, once it is known for this machine.
        versions:
          type: object
          description: By path, from the first release on. A field is left out if it is not known.
          additionalProperties:
            type: object
            properties:
              held: {type: string, description: The version that the machine last said it has.}
              heldAt: {$ref: "#/components/schemas/Time"}
              released: {type: string, description: The version that it was given last.}
              releasedAt: {$ref: "#/components/schemas/Time"}
              current: {type: string, description: The secret's version now. Only the read of one machine has it.}
        state: {$ref: "#/components/schemas/FileState"}
        until: {type: string, format: date-time, description: When the files are withheld unless the agent has confirmed them.}
        reason: {type: string, description: Why the files were withheld.}
    Sealed:
      type: object
      description: What became of the sealed config. The secret files share its state.
      required: [state]
      properties:
        state: {$ref: "#/components/schemas/FileState"}
        until: {type: string, format: date-time, description: When it is withheld unless the agent has confirmed it.}
        reason: {type: string, description: Why it was withheld.}
    BindKey:
      type: object
      required: [secret, public]
      properties:
        secret: {type: string, description: The check-in secret.}
        public: {type: string, format: byte, description: A TPM2B_PUBLIC or TPMT_PUBLIC.}
    AttestationKey:
      type: object
      required: [pem, fingerprint, public]
      properties:
        pem: {type: string}
        fingerprint: {type: string, description: The SHA-256 of the key in `pem` in its DER form.}
        public: {type: string, format: byte, description: The key as a TPMT_PUBLIC.}
    Status:
      type: object
      description: What a machine says of itself. A check-in drops an invalid field, and a report with one is refused.
      properties: &status
        hostname: {type: string, description: At most 253 characters.}
        addresses: {type: array, description: At most 16., items: {type: string}}
        os: {type: string, description: One line of at most 128 bytes.}
        sshHostKey: {type: string, description: "`TYPE BASE64` with no comment, in at most 1,500 characters. It must parse as a whole Ed25519, ECDSA or RSA public key."}
        failed: {type: string, description: "The message of `agent status --failed`: one line of at most 512 bytes."}
        outcome:
          type: string
          description: >-
            `ok` or `failed` once provisioning has ended. If it is empty or left out, the stored outcome and its
            `failedSteps` stay.
        failedSteps:
          type: array
          description: >-
            Only with the outcome `failed`: at most 20 names of cloud-init modules or systemd units, or `interrupted`.
            Each is 1 to 128 letters, digits and `:_.@\-`.
          items: {type: string}
        hardwareHash:
          type: string
          description: >-
            A salted hash of the hardware's UUID, in 64 lower-case hex digits. If it is empty or left out, the stored
            one stays.
    Report:
      type: object
      properties:
        <<: *status
        filesWritten: {type: boolean, description: Confirms that the secret files and the sealed config are written. That ends their release.}
        secretVersions: {$ref: "#/components/schemas/SecretVersions"}
        secretsFailed: {type: string, description: Why the last write of the secret files failed. The first 512 bytes are kept.}
        scrubbed: {$ref: "#/components/schemas/Scrub"}
    Reported:
      type: object
      nullable: true
      required: [lastSeenAt]
      properties:
        <<: *status
        lastSeenAt: {$ref: "#/components/schemas/Time"}
        refreshDue: {type: boolean, description: "Only in the answer to a report: a refresh would give the machine a file."}
    Scrub:
      type: object
      description: The outcome of the scrub for each place that `scrub` named.
      additionalProperties: {type: string, enum: [pending, done, absent, failed]}
    Directory:
      type: object
      required: [cluster, caFingerprint, members]
      properties:
        cluster: {$ref: "#/components/schemas/Name"}
        caFingerprint: {type: string}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        next: {type: string}
        tag: {type: string, description: "On the first page of a machine's own directory, unless that has changed in the last minute."}
        unchanged: {type: boolean, description: "The request's `tag` is still good, so `members` is empty and the caller keeps its own."}
    Member:
      type: object
      required: [name, publicKey, addresses, lastSeenAt]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        publicKey: {type: string, description: "Its reported SSH host key, or empty."}
        addresses: {$ref: "#/components/schemas/Strings"}
        lastSeenAt: {$ref: "#/components/schemas/Time"}
    Cluster:
      type: object
      required: [name, caFingerprint, updatedBy, updatedAt]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        caFingerprint: {type: string}
        updatedBy: {type: string}
        updatedAt: {$ref: "#/components/schemas/Time"}

    CreateMachine:
      type: object
      required: [config]
      properties:
        <<: &options
          format: {$ref: "#/components/schemas/Format"}
          window: {$ref: "#/components/schemas/Duration"}
          proxy: {type: string, maxLength: 512}
          noProxy: {type: array, maxItems: 64, items: {type: string}}
          ca: {type: string, description: PEM certificates.}
          approve: {type: boolean, description: Hold a checked-in machine as unapproved.}
          cluster: {$ref: "#/components/schemas/Name"}
          requireRole: {type: string, description: The ARN of the IAM role that must sign the check-in.}
          trust: {$ref: "#/components/schemas/Name"}
          secretFiles: {type: array, maxItems: 16, items: {$ref: "#/components/schemas/SecretFile"}}
          tpm: {type: boolean}
          scrub: {type: array, items: {type: string, enum: [filesystem, guestinfo]}}
          refreshSecrets: {type: boolean, description: Replace a secret file when its secret changes.}
          statusInterval: {type: string, description: "How often a running machine reports: from `1m` to `24h`, or `off`. The default is `15m`."}
        config: &config {type: string, format: byte, description: At most 4 MiB before base64.}
        noCheck: &noCheck
          type: boolean
          description: >-
            Skip the checks of the config, but for its size and that it is no Kindling pointer. This is not stored,
            and the same config is the same input with it and without it.
        ttl: {$ref: "#/components/schemas/Duration"}
        replace: {type: boolean, description: Revoke and purge a machine of this name first. The answer warns of each option that is dropped.}
    CreatedMachine:
      type: object
      required: [machine, pointer]
      properties:
        machine: {$ref: "#/components/schemas/Machine"}
        pointer: {type: string}
        warnings: {$ref: "#/components/schemas/Strings"}
    Machine:
      type: object
      required: [name, id, state, format, bundleHash, createdBy, createdAt, expiresAt, fetchedAt, checkedInAt, purgedAt, timeline, reported]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        id: {type: string, description: A machine that is created again under the same name gets a new ID.}
        state: {$ref: "#/components/schemas/State"}
        format: {$ref: "#/components/schemas/Format"}
        spec: {type: string, description: The spec version of an Ignition config.}
        fleet: {$ref: "#/components/schemas/Name"}
        revision: {type: integer}
        generation: {type: integer}
        bundleHash: {type: string}
        keyId: {type: string, description: The ID of the key that signed its token.}
        keyFingerprint: {type: string, description: The start of the SHA-256 of its machine key.}
        createdBy: {type: string}
        createdAt: {$ref: "#/components/schemas/Time"}
        expiresAt: {type: string, format: date-time, nullable: true, description: Null once the pointer no longer works.}
        fetchedAt: {$ref: "#/components/schemas/TimeOrNull"}
        checkedInAt: {$ref: "#/components/schemas/TimeOrNull"}
        purgedAt: {type: string, format: date-time, nullable: true, description: Set only after the store confirmed the delete.}
        timeline: {type: array, items: {$ref: "#/components/schemas/Event"}}
        reported: {$ref: "#/components/schemas/Reported"}
        cluster: {$ref: "#/components/schemas/Name"}
        requireRole: {type: string}
        trust: {$ref: "#/components/schemas/Name"}
        instanceId: {type: string, description: The instance that is latched to it.}
        hwid: {type: string, pattern: "^[a-z0-9_.:-]{1,128}$", description: "The hardware ID that came with its fetch, in lower case. Nothing verifies it."}
        sealed: {$ref: "#/components/schemas/Sealed"}
        secretFiles: {$ref: "#/components/schemas/SecretFiles"}
        fileFailures:
          type: array
          description: What is wrong now with the secret files, or with the files of a sealed config. At most one of each kind.
          items:
            type: object
            required: [kind, since, detail]
            properties:
              kind: {type: string, enum: [secret, refresh, write]}
              since: {$ref: "#/components/schemas/Time"}
              detail: {type: string}
        refreshSecrets: {type: boolean}
        statusInterval: {type: string, description: Absent for the default.}
        attestationKey: {$ref: "#/components/schemas/AttestationKey"}
        scrub: {$ref: "#/components/schemas/Scrub"}
    Event:
      type: object
      required: [at, type]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        type:
          type: string
          description: A timeline keeps the first 8 of each type, or the last 4 of files-refreshed, files-failed and refresh-refused.
          enum: [created, fetched, checked-in, approved, purged, expired, delivered, revoked, replay-refused, conflict,
            checkin-refused, checkin-delayed, terminated, attestation-key, files-released, files-delayed, files-delivered,
            files-withheld, files-refreshed, files-failed, refresh-refused, scrubbed, restored, provisioned,
            provisioning-failed, hardware-changed]
        address: {type: string, description: The address that the request came from. It never identifies a machine.}
        by: {type: string}
        detail: {type: string}
    MachinePage:
      type: object
      required: [machines]
      properties:
        machines: {type: array, items: {$ref: "#/components/schemas/Machine"}}
        next: {type: string}
        damaged: {$ref: "#/components/schemas/Damaged"}
    Receipt:
      type: object
      required: [machine, object, objectAbsent, checkedAt, copies]
      properties:
        machine: {$ref: "#/components/schemas/Machine"}
        object: {type: string}
        objectAbsent: {type: boolean, description: "True if no version of the bundle was stored at `checkedAt`."}
        checkedAt: {$ref: "#/components/schemas/Time"}
        fleetObject: {type: string, description: "The fleet's revision that the bundle came from, while that is still stored."}
        copies: &copies
          type: array
          description: The copies of the config that remain on the machine.
          items: {type: object, required: [where, what], properties: {where: {type: string}, what: {type: string}}}
        replaced:
          type: array
          description: The earlier machines of this name that had fetched their bundle when they were replaced, the latest first.
          maxItems: 5
          items: {$ref: "#/components/schemas/ReplacedMachine"}
        replacedOmitted: {type: integer, description: "How many older ones `replaced` has no room for."}
    ReplacedMachine:
      type: object
      required: [id, fetchedAt, purgedAt, replacedAt, copies]
      properties:
        id: {type: string}
        fetchedAt: {$ref: "#/components/schemas/Time"}
        purgedAt: {$ref: "#/components/schemas/Time"}
        replacedAt: {$ref: "#/components/schemas/Time"}
        address: {type: string, description: Where its first fetch came from.}
        instanceId: {type: string, description: Set only if its check-in proved it.}
        hwid: {type: string}
        hostname: {type: string, description: As it last reported.}
        copies: *copies

    ApplyFleet:
      type: object
      required: [config]
      properties:
        <<: *options
        config: *config
        noCheck: *noCheck
        template: {type: boolean}
        seal: &seal
          type: array
          description: "What to keep out of the bundles: `all` for cloud-init, or the paths of an Ignition config's files, which may be globs."
          maxItems: 256
          items: {type: string, maxLength: 255}
        createOnly: {type: boolean, description: "Answer 409, and change nothing, if the fleet is active with other input."}
        unseal:
          type: boolean
          description: Allows a change that makes readable what the fleet seals now. This is not stored, and is no part of the input.
        limit: {type: integer, minimum: 1, maximum: 1000000, default: 1000}
    FleetOptions:
      type: object
      properties:
        <<: *options
        template: {type: boolean}
        seal: *seal
    FleetPointer:
      type: object
      required: [fleet, pointer, url, revision]
      properties:
        fleet: {$ref: "#/components/schemas/Fleet"}
        pointer: {type: string}
        url: {type: string, description: "The pointer as a bare URL, for a kernel command line."}
        revision: {type: integer}
        warnings: {$ref: "#/components/schemas/Strings"}
        readable: {type: array, description: What the bundles of a sealed Ignition config still hold. Only an apply answers with it., items: {type: string}}
    Fleet:
      type: object
      required: [name, id, state, revision, generation, limit, options, createdBy, createdAt, revisions, generations]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        id: {type: string}
        state: {type: string, enum: [incomplete, active, revoked]}
        revision: {type: integer}
        generation: {type: integer}
        limit: {type: integer}
        options: {$ref: "#/components/schemas/FleetOptions"}
        createdBy: {type: string}
        createdAt: {$ref: "#/components/schemas/Time"}
        revisions: {type: array, description: The revisions that are still stored., items: {$ref: "#/components/schemas/Revision"}}
        generations: {type: array, description: The generations whose pointer or tickets still work., items: {$ref: "#/components/schemas/Generation"}}
        exposure: {type: string, description: "What a reader of the user data can get, in plain words. The wording may change."}
        activity: {$ref: "#/components/schemas/Activity"}
    Revision:
      type: object
      required: [number, createdBy, createdAt, keptUntil]
      properties:
        number: {type: integer}
        spec: {type: string}
        createdBy: {type: string}
        createdAt: {$ref: "#/components/schemas/Time"}
        keptUntil: {$ref: "#/components/schemas/TimeOrNull"}
    Generation:
      type: object
      required: [number, keyId, expiresAt]
      properties:
        number: {type: integer}
        keyId: {type: string}
        expiresAt: {$ref: "#/components/schemas/TimeOrNull"}
    Activity:
      type: object
      required: [machines, limitUsed, refusals]
      properties:
        machines: {type: object, description: The number of machines in each state., additionalProperties: {type: integer}}
        outcomes:
          type: object
          description: The number of machines that reported `ok`, that reported `failed`, and that reported `none`.
          additionalProperties: {type: integer}
        limitUsed: {type: integer, description: How much of the limit is used in this clock hour.}
        refusals: {type: array, description: "The refusals of the last 24 hours, newest first.", items: {$ref: "#/components/schemas/RefusalCount"}}
        secrets: {$ref: "#/components/schemas/FleetSecrets"}
    FleetSecrets:
      type: object
      description: Which versions of their secrets the fleet's registered machines have.
      required: [list, failing]
      properties:
        list:
          type: array
          description: At most 1,000 secrets, first those that machines share.
          items:
            type: object
            required: [secret, versions]
            properties:
              secret: {type: string}
              perMachine: {type: boolean, description: Whether the name was filled in from a placeholder.}
              current: {type: string, description: Left out if the secret does not exist or could not be looked up.}
              versions:
                type: array
                items:
                  type: object
                  required: [count]
                  properties:
                    version: {type: string, description: Left out for the machines whose version is not known.}
                    <<: &machineSample
                      count: {type: integer}
                      machines: {type: array, description: The first ten names., items: {type: string}}
        omitted: {type: integer, description: How many secrets the list leaves out.}
        failing:
          type: object
          description: The machines that have `fileFailures`.
          required: [count]
          properties: *machineSample
    RefusalCount:
      type: object
      required: [hour, reason, count, capped]
      properties:
        hour: {$ref: "#/components/schemas/Time"}
        reason: {type: string}
        check: {type: string, description: The claim or the check that a proof failed.}
        count: {type: integer}
        capped: {type: boolean, description: True if counting stopped at `count`. There may have been more.}
    FleetPage:
      type: object
      required: [fleets]
      properties:
        fleets: {type: array, items: {$ref: "#/components/schemas/Fleet"}}
        next: {type: string}
        damaged: {$ref: "#/components/schemas/Damaged"}

    TrustKind: {type: string, enum: [aws, gcp, oidc, tpm]}
    TrustRule:
      type: object
      description: Which instances may check in. trust.md says which fields each kind takes, and their limits.
      required: [kind]
      properties: &trustRule
        kind: {$ref: "#/components/schemas/TrustKind"}
        issuer: {type: string, description: The URL that a token's `iss` must equal.}
        jwks: {type: string, description: "A JSON Web Key Set of public keys, as text. With it the issuer is never called."}
        roles: {$ref: "#/components/schemas/Strings"}
        projects: {$ref: "#/components/schemas/Strings"}
        claims:
          type: object
          description: Each claim that a token must have, with the values of which it must have one.
          additionalProperties: {$ref: "#/components/schemas/Strings"}
        instanceClaim: {type: string, description: The claim that tells one instance from another.}
        tokenCommand: {type: string, description: The shell command that prints a token for $KINDLING_AUDIENCE.}
        ekHashes: {$ref: "#/components/schemas/Strings"}
    Trust:
      type: object
      required: [name, kind, updatedBy, updatedAt]
      properties:
        <<: *trustRule
        name: {$ref: "#/components/schemas/Name"}
        updatedBy: {type: string}
        updatedAt: {$ref: "#/components/schemas/Time"}
    TrustSet:
      type: object
      required: [trust]
      properties:
        trust: {$ref: "#/components/schemas/Trust"}
        warnings: {$ref: "#/components/schemas/Strings"}
    TrustPage:
      type: object
      required: [trusts]
      properties:
        trusts: {type: array, items: {$ref: "#/components/schemas/Trust"}}
        next: {type: string}
        damaged: {$ref: "#/components/schemas/Damaged"}
    Latch:
      type: object
      required: [instance, machine, machineId, machineExists, latchedAt, dropAt]
      properties:
        instance: {type: string}
        machine: {$ref: "#/components/schemas/Name"}
        machineId: {type: string}
        machineExists: {type: boolean, description: Whether that machine still has its record.}
        latchedAt: {type: string, format: date-time, nullable: true, description: "Null for a latch of an earlier release, until the sweep has dated it."}
        dropAt: {type: string, format: date-time, nullable: true, description: Set once EC2 has terminated the instance. The latch goes by itself after this time.}
    OpenLatch:
      type: object
      required: [instance]
      properties:
        instance: {type: string}
        machineId: {type: string, description: Answer 404 unless the latch holds the machine with this ID.}
    LatchPage:
      type: object
      required: [latches]
      properties:
        latches: {type: array, items: {$ref: "#/components/schemas/Latch"}}
        next: {type: string}
        damaged: {$ref: "#/components/schemas/Damaged"}

    AuditEntry:
      type: object
      description: audit.md says which fields each action has. The others are left out.
      required: [id, at, expiresAt, action]
      properties:
        id: {type: string}
        at: {type: string, format: date-time}
        expiresAt: {type: string, format: date-time, description: When the entry leaves the trail.}
        action:
          type: string
          description: Later releases may add actions.
          enum: [secret-released, sealed-config-released, proof-refused,
            machine-create, machine-pointer, machine-approve, machine-revoke, machine-delete,
            fleet-apply, fleet-pointer, fleet-rotate, fleet-revoke, fleet-delete, trust-set, trust-delete,
            latch-open, cluster-set, key-rotate, key-retire, token-create, token-revoke, reconcile, discard, backup,
            restore, damaged]
        result: {type: string, enum: [done, unchanged, refused, failed, unknown], description: How an operator's request ended.}
        by: {type: string, description: The caller's proven identity.}
        address: {type: string, description: Where the request came from.}
        requestId: {type: string}
        machine: {$ref: "#/components/schemas/Name"}
        machineId: {type: string}
        fleet: {$ref: "#/components/schemas/Name"}
        revision: {type: integer, description: The revision of the fleet's config.}
        instance: {type: string, description: The proven instance.}
        subject: {type: string, description: "The trust, cluster, signing key, latch or named token."}
        secret: {type: string}
        version: {type: string, description: The secret's version.}
        path: {type: string, description: The secret file's path on the machine.}
        detail: {type: string, description: For people. Its wording may change.}
        repeatsLeftOut: {type: boolean, description: The last entry of its kind that the machine gets on this UTC day.}
    AuditPage:
      type: object
      required: [entries]
      properties:
        entries: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
        next: {type: string}

    Keys:
      type: object
      required: [keys]
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
    Key:
      type: object
      required: [id, createdAt, current]
      properties:
        id: {type: string}
        createdAt: {$ref: "#/components/schemas/TimeOrNull"}
        current: {type: boolean}
    Role: {type: string, enum: [operator, viewer], description: A viewer may call only the GET routes.}
    NamedToken:
      type: object
      required: [name, role, identity, createdAt]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        role: {$ref: "#/components/schemas/Role"}
        identity: {type: string, description: "What the audit trail, the timelines and the log call its holder."}
        createdAt: {type: string, format: date-time}
        token: {type: string, description: The token itself.}
    TokenPage:
      type: object
      required: [tokens]
      properties:
        tokens: {type: array, items: {$ref: "#/components/schemas/NamedToken"}}
        next: {type: string}
        damaged: {$ref: "#/components/schemas/Damaged"}
    Diagnosis:
      type: object
      required: [findings]
      properties:
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        requiredRoles: {$ref: "#/components/schemas/Strings"}
        trialSecret: {type: string, description: "The name of a secret of no value, for trying a secret file."}
    Finding:
      type: object
      required: [check, verdict, detail]
      properties:
        check: {type: string}
        verdict: {type: string, enum: [ok, warning, failed]}
        detail: {type: string}
        fix: {type: string}
    Reconciled:
      type: object
      required: [deleted, kept]
      properties:
        deleted: {type: integer}
        kept: {type: integer}
    Discard:
      type: object
      required: [kind, name]
      properties:
        kind: {type: string, example: machine}
        name: {type: string}
    SavedRecords:
      type: array
      items:
        type: object
        required: [kind, name, format, data]
        properties:
          kind: {type: string}
          name: {type: string}
          format: {type: integer}
          data: {type: object, additionalProperties: true, description: Its form is not part of the API. Pass it on unchanged.}
    BackupPage:
      type: object
      required: [records, readAt]
      properties:
        records: {$ref: "#/components/schemas/SavedRecords"}
        damaged: {$ref: "#/components/schemas/Damaged"}
        readAt: {$ref: "#/components/schemas/Time"}
        next: {type: string}
    Restore:
      type: object
      description: At most 200 records.
      required: [records]
      properties:
        records: {$ref: "#/components/schemas/SavedRecords"}
    Restored:
      type: object
      required: [restored, skipped]
      properties:
        restored: {type: integer}
        skipped: {type: integer, description: "The name has a record already, or the kind is none that is restored."}
        damaged: {$ref: "#/components/schemas/Damaged"}
    FinishRestore:
      type: object
      properties:
        since: {type: string, format: date-time, description: The `readAt` of the backup's first page. Without it the whole trail is read.}
    RestoreFinished:
      type: object
      required: [revoked, latched, trustsDeleted, damagedEntries]
      properties:
        revoked: {type: integer}
        latched: {type: integer}
        trustsDeleted: {type: integer}
        damagedEntries: {type: integer}
