"""PageRank: `graph.LinkGraph` holds the links, and `ranks.pagerank` scores the nodes."""
