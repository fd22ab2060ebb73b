"""Prints a receipt's statement if securesystemslib accepts it. Arguments: RECEIPT KEY."""

import json
import sys
from pathlib import Path

from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

receipt, pem = (Path(name).read_bytes() for name in sys.argv[1:])
document = json.loads(receipt)
key = SSlibKey.from_crypto(load_pem_public_key(pem), document["signatures"][0]["keyid"])
envelope = Envelope.from_dict(document)
envelope.verify([key], threshold=1)
print(envelope.payload.decode())
