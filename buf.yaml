version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  # Each of these rules would change a released name, and so break generated clients.
  except:
    # The contract is the single file proto/alphafuse.proto, and its path names the generated modules.
    - PACKAGE_DIRECTORY_MATCH
    # The service name `Alphafuse` is part of every method's path.
    - SERVICE_SUFFIX
    # Methods share messages: Search and StreamSearch take a SearchRequest, and writes take a WriteRequest.
    - RPC_REQUEST_RESPONSE_UNIQUE
    # A shared request cannot be named after each of its methods.
    - RPC_REQUEST_STANDARD_NAME
    # Responses are named after their content, such as Evaluation and Tuning.
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
