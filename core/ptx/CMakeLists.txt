assay_part(ptx SOURCES lexer.cpp operands.cpp parser.cpp type.cpp USES assay_base)
