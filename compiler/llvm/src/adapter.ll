; A custom call that runs a whole program's entry, on the model's threads. The program's scratch
; memory is the top of the model's shared area, and after that the areas of its workers.

@$SYMBOL..message = private constant [45 x i8] c"a kernel in LLVM IR failed, or lacks its CPU\00"

declare i32 @$SYMBOL.$ENTRY(ptr, ptr, ptr, ptr)
declare void @XlaCustomCallStatusSetFailure(ptr, ptr, $SIZE)

define void @$SYMBOL(ptr %out, ptr %in, ptr %status, ptr %workers, ptr %executor) {
  %list = alloca ptr
  store ptr %out, ptr %list
  %results = select i1 $HAS_ONE_RESULT, ptr %list, ptr %out
  %scratch = getelementptr i8, ptr %workers, $SIZE -$SHARED_BYTES
  %code = call i32 @$SYMBOL.$ENTRY(ptr %in, ptr %results, ptr %scratch, ptr %executor)
  %ok = icmp eq i32 %code, 0
  br i1 %ok, label %done, label %failed
failed:
  call void @XlaCustomCallStatusSetFailure(ptr %status, ptr @$SYMBOL..message, $SIZE 44)
  br label %done
done:
  ret void
}
