# Rscript run.R FOLDER: run destiny on each case that regenerate.py has written under FOLDER.
# Arrays travel as raw doubles in column-major order, so that nothing is rounded on the way.
suppressMessages(library(destiny))

for (case in list.dirs(commandArgs(trailingOnly = TRUE)[1], recursive = FALSE)) {
  read <- function(name) {
    path <- file.path(case, name)
    readBin(path, "double", file.size(path) / 8)
  }
  write <- function(values, name) writeBin(as.double(values), file.path(case, name))

  n_cells <- read("n_cells")
  expression <- matrix(read("X"), n_cells)
  colnames(expression) <- paste0("gene", seq_len(ncol(expression)))
  coords <- matrix(read("coords"), n_cells)
  # destiny breaks ties between neighbours differently in each call, so it searches a copy without ties.
  untied <- expression + read("jitter")
  run <- function(smooth) {
    gene_relevance(
      coords, expression,
      k = as.integer(read("k")), dims = seq_len(ncol(coords)),
      pcs = untied, weights = read("weights"), smooth = smooth
    )
  }

  plain <- run(FALSE)
  smoothed <- run(TRUE)
  stopifnot(identical(plain@nn_index, smoothed@nn_index))
  write(plain@nn_index, "nn_index")
  write(plain@partials, "partials")
  write(plain@partials_norm, "partials_norm")
  write(smoothed@partials, "smoothed_partials")
  write(smoothed@partials_norm, "smoothed_partials_norm")
}
