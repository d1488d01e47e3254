import json
from base64 import b64decode

import pytest

from tests.support.trees import Tree
from watchkeep.core.proof import merkle


def cases(shared, name):
    found = [json.loads(line) for line in (shared / f"formats/ledger/merkle/{name}.jsonl").read_text().splitlines()]
    assert len(found) == 98
    return [(case, [b64decode(step) for step in case["proof"] or ()]) for case in found]


def test_every_inclusion_vector(shared):
    for case, proof in cases(shared, "inclusion"):
        leaf, root = b64decode(case["leafHash"]), b64decode(case["root"])
        accepted = merkle.verify_inclusion(leaf, case["leafIdx"], case["treeSize"], proof, root)
        assert accepted is not case["wantErr"], case["file"]


def test_every_consistency_vector(shared):
    for case, proof in cases(shared, "consistency"):
        old, new = b64decode(case["root1"]), b64decode(case["root2"])
        accepted = merkle.verify_consistency(case["size1"], case["size2"], proof, old, new)
        assert accepted is not case["wantErr"], case["file"]


def test_the_published_nodes_roots_and_proofs_are_reproduced(shared):
    constants = json.loads((shared / "formats/ledger/merkle/rfc6962_constants.json").read_text())
    tree = Tree(bytes.fromhex(leaf) for leaf in constants["leaf_inputs_hex"])
    assert [root.hex() for root in tree.roots] == constants["root_by_size"]
    for level, hashes in enumerate(constants["node_hashes_by_level"]):
        assert [tree.node(level, index).hex() for index in range(len(hashes))] == hashes
    for case, proof in cases(shared, "inclusion"):
        if case["desc"] == "happy path":
            assert merkle.inclusion_proof(tree.node, case["leafIdx"], case["treeSize"]) == proof
    for case, proof in cases(shared, "consistency"):
        if case["desc"] == "happy path":
            assert merkle.consistency_proof(tree.node, case["size1"], case["size2"]) == proof


def test_each_proof_verifies_for_its_own_place_and_no_other():
    tree = Tree(bytes([number]) for number in range(40))
    for size, root in enumerate(tree.roots):
        assert merkle.root(merkle.frontier_of(tree.node, size)) == root
        for index in range(size):
            proof = merkle.inclusion_proof(tree.node, index, size)
            assert merkle.verify_inclusion(tree.node(0, index), index, size, proof, root)
            assert not merkle.verify_inclusion(tree.node(0, index), index ^ 1, size, proof, root)
            proof = merkle.consistency_proof(tree.node, index + 1, size)
            assert merkle.verify_consistency(index + 1, size, proof, tree.roots[index + 1], root)
            assert not merkle.verify_consistency(index + 1, size, proof, tree.roots[index], root)


@pytest.mark.parametrize(("prove", "first"), [(merkle.inclusion_proof, 3), (merkle.consistency_proof, 0)])
def test_there_is_no_proof_outside_the_tree(prove, first):
    with pytest.raises(ValueError, match="leaves"):
        prove(Tree([b"a", b"b", b"c"]).node, first, 3)
