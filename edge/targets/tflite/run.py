from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

from edge.targets.facts import Arrays, Session


def load(path: Path, threads: int) -> Session:
    interpreter = Interpreter(model_content=path.read_bytes(), num_threads=threads)
    signature = interpreter.get_signature_runner()
    # The converter numbers the ends in order, but lists them in any.
    inputs, outputs = (
        sorted(ends, key=lambda name: (len(name), name))
        for ends in (signature.get_input_details(), signature.get_output_details())
    )

    def run(arrays: Arrays) -> Arrays:
        results = signature(**dict(zip(inputs, arrays, strict=True)))
        return [results[name] for name in outputs]

    return Session(run, "LiteRT on this host's CPU")
