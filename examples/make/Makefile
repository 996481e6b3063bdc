# make && ./main
# XLA_FLAGS=--xla_dump_to=dump make
#
# Make finds firnc.mk if firnc is installed in /usr or /usr/local. Otherwise: make -I PREFIX/include

include firnc.mk

$(call firnc_library,digits,../digits/graph.pbtxt,../digits/config.pbtxt,demo::Digits)

main: ../digits/main.cc digits.o digits.h
	$(CXX) -std=c++17 -I. $(CXXFLAGS) $(LDFLAGS) $< digits.o -o $@

.PHONY: clean
clean:
	rm -rf main $(FIRNC_FILES)
