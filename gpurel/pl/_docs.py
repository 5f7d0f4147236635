"""The parameters that several plots share."""

from .._docs import doc_params

doc_plot = doc_params(
    adata="After `gpurel.tl.gene_relevance`.",
    genes="The genes to show, by name, position or mask. By default, the `n_genes` that rank highest.",
    n_genes="How many genes to choose if `genes` is not given.",
    key="The `key_added` under which the result was stored.",
    gene_symbols="A column of `adata.var` with the gene names to accept and to show.",
    dimensions="Which one or two of the analysed dimensions to show, counted from 0. By default the first two.",
    smoothing="""How many times each cell takes the gene that most of its neighbours have. More erases small regions.
        By default 2, or 0 for the method "regression", whose derivatives are smooth already.""",
    color="""A column of `adata.obs`, or a gene, to colour the cells by. By default, the path's cells are coloured by
        their position along it, and the others are grey.""",
    palette="A colour for each gene, or a dict for some. By default a gene has one colour in all plots of a result.",
    cmap="A matplotlib colour map, or its name.",
    vmax='The local relevance at the top of the colour scale. The methods "paper" and "destiny" often need under 1.',
    size="The area of a cell's dot, in square points. By default, smaller for more cells.",
    ncols="The number of panels in a row.",
    title="The text above the plot.",
    backend='Where values that are not stored are computed. "auto" takes the GPU where CuPy has one, else the CPU.',
    ax="The axes to draw in, one for each panel. By default a new figure is made.",
    show="Whether to show the figure. By default, as `scanpy.settings.autoshow` says.",
    return_fig="Whether to return the figure instead of showing it.",
)
