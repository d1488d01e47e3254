from watchkeep.core.proof import merkle


class Tree:
    """A Merkle tree in memory, laid out as the log's rows are. `roots[n]` is the root of the first n leaves."""

    def __init__(self, leaves):
        frontier = []
        self.rows, self.roots = [], [merkle.root(frontier)]
        for size, leaf in enumerate(leaves):
            self.rows.append(merkle.append(frontier, size, merkle.leaf_hash(leaf)))
            self.roots.append(merkle.root(frontier))

    def node(self, level, index):
        return self.rows[((index + 1) << level) - 1][level]
