assay_part(ptx SOURCES constants.cpp lexer.cpp operands.cpp parser.cpp type.cpp USES assay_base)
