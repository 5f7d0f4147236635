# Print the seconds that destiny's default gene_relevance takes, its neighbour search included.
#
#   Rscript destiny.R X.mtx coords.csv
#
# X.mtx       sparse cells x genes:     scipy.io.mmwrite("X.mtx", X)
# coords.csv  cells x 2, no header:     numpy.savetxt("coords.csv", coords, delimiter=",")
suppressMessages(library(destiny))

files <- commandArgs(trailingOnly = TRUE)
if (length(files) != 2) stop("usage: Rscript destiny.R X.mtx coords.csv", call. = FALSE)

# Dense, because destiny would otherwise spend part of the timed call converting it.
expression <- as.matrix(Matrix::readMM(files[1]))
colnames(expression) <- paste0("gene", seq_len(ncol(expression)))
coords <- as.matrix(read.csv(files[2], header = FALSE))

cat(system.time(gene_relevance(coords, expression))[["elapsed"]], "\n", sep = "")
